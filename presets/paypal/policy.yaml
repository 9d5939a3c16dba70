# For PayPal's MCP server (@paypal/agent-toolkit).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [paypal.read, refunds.create, paypal.edit, paypal.change]

principals:
  alice: [paypal.read, refunds.create, paypal.edit, paypal.change]

controls:
  cleared_funds: { action: "off" } # the server does not show the balance

tools:
  create_refund:
    surface: paypal
    tier: write
    scope: refunds.create
    calls_per_minute: 30
    args:
      type: object
      required: [capture_id]
      properties:
        capture_id: { type: string }
        amount:
          type: object
          required: [currency_code, value]
          properties: { currency_code: { type: string }, value: { type: string } }
        invoice_id: { type: string }
        note_to_payer: { type: string }
    payment:
      amount: { first: [/amount/value, { fact: /reference/total }] } # no amount means a full refund
      currency: { first: [/amount/currency_code, { fact: /reference/currency }] }
      account: { value: balance }
      payee: { first: [{ fact: /reference/payee }, /capture_id] }
      reference: /capture_id
    unknown_payee: review # a recent payment may not be in PayPal's transaction search yet
    approval_above: [USD 500.00, EUR 500.00, GBP 500.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }

  # Reads. Their responses can contain text that outsiders wrote.
  list_transactions: &read
    surface: paypal
    tier: read
    scope: paypal.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get_order: *read
  get_refund: *read
  list_invoices: *read
  get_invoice: *read
  list_products: *read
  show_product_details: *read
  list_subscription_plans: *read
  show_subscription_plan_details: *read
  show_subscription_details: *read
  list_disputes: *read
  get_dispute: *read
  get_shipment_tracking: *read
  get_merchant_insights: *read

  # Changes that move no money.
  create_product: &edit
    surface: paypal
    tier: write
    scope: paypal.edit
    calls_per_minute: 30
    args: { type: object }
  update_product: *edit
  create_shipment_tracking: *edit
  generate_invoice_qr_code: *edit
  send_invoice_reminder: *edit

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  create_order: &change
    surface: paypal
    tier: high_impact
    scope: paypal.change
    calls_per_minute: 30
    args: { type: object }
  pay_order: *change
  accept_dispute_claim: *change
  create_invoice: *change
  send_invoice: *change
  cancel_sent_invoice: *change
  create_subscription_plan: *change
  update_plan: *change
  create_subscription: *change
  update_subscription: *change
  cancel_subscription: *change
  update_shipment_tracking: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: paypal
    tier: high_impact
    scope: paypal.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
