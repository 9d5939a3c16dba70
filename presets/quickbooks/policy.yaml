# For Intuit's QuickBooks Online MCP server (quickbooks-online-mcp-server).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [quickbooks.read, payments.create, quickbooks.edit, quickbooks.change]

principals:
  alice: [quickbooks.read, payments.create, quickbooks.edit, quickbooks.change]

controls:
  cleared_funds: { action: "off" } # proxy.yaml does not look up balances

tools:
  create_bill_payment:
    surface: quickbooks
    tier: write
    scope: payments.create
    calls_per_minute: 30
    args:
      type: object
      required: [params]
      properties:
        params:
          type: object
          required: [billPayment]
          properties:
            billPayment:
              type: object
              required: [VendorRef, TotalAmt]
              properties: # Id is not listed, because with it QuickBooks would overwrite an existing payment
                VendorRef: &ref { type: object, required: [value], properties: { value: { type: string }, name: { type: string } } }
                TotalAmt: { type: [number, string] }
                CurrencyRef: *ref
                PayType: { type: string }
                CheckPayment: { type: object, properties: { BankAccountRef: *ref, PrintStatus: { type: string } } }
                CreditCardPayment: { type: object, properties: { CCAccountRef: *ref } }
                APAccountRef: *ref
                Line: { type: array }
                DocNumber: { type: string }
                TxnDate: { type: string }
                PrivateNote: { type: string }
    payment:
      amount: /params/billPayment/TotalAmt
      currency: { first: [/params/billPayment/CurrencyRef/value, { fact: /account/currency }] }
      account:
        first:
          - /params/billPayment/CheckPayment/BankAccountRef/value
          - /params/billPayment/CreditCardPayment/CCAccountRef/value
      payee: /params/billPayment/VendorRef/value
    approval_above: [USD 1000.00, EUR 1000.00, GBP 1000.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }

  # Reads. Their responses can contain text that outsiders wrote.
  get-vendor: &read
    surface: quickbooks
    tier: read
    scope: quickbooks.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get-bill: *read
  read_invoice: *read
  get_customer: *read
  get_invoice: *read
  get_estimate: *read
  get_bill: *read
  get_vendor: *read
  get_employee: *read
  get_account: *read
  get_item: *read
  get_journal_entry: *read
  get_bill_payment: *read
  get_purchase: *read
  get_payment: *read
  get_sales_receipt: *read
  get_credit_memo: *read
  get_refund_receipt: *read
  get_purchase_order: *read
  get_vendor_credit: *read
  get_deposit: *read
  get_transfer: *read
  search_customers: *read
  search_invoices: *read
  search_estimates: *read
  search_bills: *read
  search_vendors: *read
  search_employees: *read
  search_accounts: *read
  search_items: *read
  search_journal_entries: *read
  search_bill_payments: *read
  search_purchases: *read
  search_payments: *read
  search_sales_receipts: *read
  search_credit_memos: *read
  search_refund_receipts: *read
  search_purchase_orders: *read
  search_vendor_credits: *read
  search_deposits: *read
  search_transfers: *read
  get_company_info: *read
  get_balance_sheet: *read
  get_profit_and_loss: *read
  get_cash_flow: *read
  get_trial_balance: *read
  get_general_ledger: *read
  get_aged_receivables: *read
  get_aged_payables: *read

  # Changes that move no money.
  create_customer: &edit
    surface: quickbooks
    tier: write
    scope: quickbooks.edit
    calls_per_minute: 30
    args: { type: object }
  create_estimate: *edit
  update_estimate: *edit

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  create_vendor: &change
    surface: quickbooks
    tier: high_impact
    scope: quickbooks.change
    calls_per_minute: 30
    args: { type: object }
  create-vendor: *change
  update_vendor: *change
  update-vendor: *change
  create_bill: *change
  create-bill: *change
  update_bill: *change
  update-bill: *change
  update_bill_payment: *change
  delete_bill_payment: *change
  create_purchase: *change
  update_purchase: *change
  create_transfer: *change
  update_transfer: *change
  create_deposit: *change
  create_payment: *change
  update_payment: *change
  create_refund_receipt: *change
  create_credit_memo: *change
  create_vendor_credit: *change
  create_sales_receipt: *change
  create_invoice: *change
  create_journal_entry: *change
  update_journal_entry: *change
  update_customer: *change
  create_employee: *change
  update_employee: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: quickbooks
    tier: high_impact
    scope: quickbooks.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
