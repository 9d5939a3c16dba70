# For Xero's MCP server (@xeroapi/xero-mcp-server).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [xero.read, payments.create, xero.edit, xero.change]

principals:
  alice: [xero.read, payments.create, xero.edit, xero.change]

controls:
  cleared_funds: { action: "off" } # the server does not show balances

tools:
  create-payment:
    surface: xero
    tier: write
    scope: payments.create
    calls_per_minute: 30
    args:
      type: object
      required: [invoiceId, accountId, amount]
      properties:
        invoiceId: { type: string }
        accountId: { type: string }
        amount: { type: number }
        date: { type: string }
        reference: { type: string }
    payment:
      amount: /amount
      currency: { fact: /reference/currency }
      account: /accountId
      payee: { fact: /reference/payee } # the invoice's contact
      reference: /invoiceId
    require_reference: true
    approval_above: [USD 1000.00, EUR 1000.00, GBP 1000.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }

  # The server does not show a bank account's currency, so the amount is taken to be in the base currency, and a person
  # approves every call.
  create-bank-transaction:
    surface: xero
    tier: high_impact
    scope: payments.create
    calls_per_minute: 30
    args:
      type: object
      required: [type, bankAccountId, contactId, lineItems]
      properties:
        type: { enum: [SPEND, RECEIVE] }
        bankAccountId: { type: string }
        contactId: { type: string }
        lineItems: { type: array, items: { type: object } }
        reference: { type: string }
        date: { type: string }
    variants:
      - when: { /type: SPEND }
        payment: &bank_transaction
          amount: { sum: { product: [/quantity, /unitAmount] }, over: /lineItems }
          currency: { fact: /account/currency }
          account: /bankAccountId
          payee: /contactId
        unknown_payee: review
      - when: { /type: RECEIVE }
        payment: { <<: *bank_transaction, direction: in }
        unknown_payee: review

  # Reads. Their responses can contain text that outsiders wrote.
  get-timesheet: &read
    surface: xero
    tier: read
    scope: xero.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  list-accounts: *read
  list-aged-payables-by-contact: *read
  list-aged-receivables-by-contact: *read
  list-bank-transactions: *read
  list-contact-groups: *read
  list-contacts: *read
  list-credit-notes: *read
  list-invoices: *read
  list-items: *read
  list-manual-journals: *read
  list-organisation-details: *read
  list-payments: *read
  list-payroll-employee-leave-balances: *read
  list-payroll-employee-leave-types: *read
  list-payroll-employee-leave: *read
  list-payroll-employees: *read
  list-payroll-leave-periods: *read
  list-payroll-leave-types: *read
  list-timesheets: *read
  list-profit-and-loss: *read
  list-quotes: *read
  list-report-balance-sheet: *read
  list-tax-rates: *read
  list-tracking-categories: *read
  list-trial-balance: *read

  # Changes that move no money.
  create-invoice: &edit
    surface: xero
    tier: write
    scope: xero.edit
    calls_per_minute: 30
    args: { type: object }
  create-credit-note: *edit
  create-quote: *edit
  update-quote: *edit
  create-item: *edit
  create-tracking-category: *edit
  create-tracking-options: *edit
  update-tracking-category: *edit
  update-tracking-options: *edit

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  create-contact: &change
    surface: xero
    tier: high_impact
    scope: xero.change
    calls_per_minute: 30
    args: { type: object }
  create-manual-journal: *change
  create-timesheet: *change
  delete-timesheet: *change
  approve-timesheet: *change
  revert-timesheet: *change
  update-bank-transaction: *change
  update-contact: *change
  update-credit-note: *change
  update-invoice: *change
  update-item: *change
  update-manual-journal: *change
  add-timesheet-line: *change
  update-timesheet-line: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: xero
    tier: high_impact
    scope: xero.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
