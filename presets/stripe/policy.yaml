# For Stripe's MCP server (@stripe/mcp, or @stripe/agent-toolkit).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [stripe.read, refunds.create, stripe.edit, stripe.change]

principals:
  alice: [stripe.read, refunds.create, stripe.edit, stripe.change]

controls:
  cleared_funds: { action: review } # Stripe accepts a refund that exceeds the available balance

tools:
  create_refund:
    surface: stripe
    tier: write
    scope: refunds.create
    calls_per_minute: 30
    args:
      type: object
      required: [payment_intent]
      properties:
        payment_intent: { type: string }
        amount: { type: integer }
        reason: { type: string }
    payment:
      amount: { first: [/amount, { fact: /charge/remaining }] } # no amount means a full refund
      unit: minor
      exponents: { CLP: 0, CVE: 2, IDR: 2, ISK: 2, MGA: 0, UGX: 2 }
      currency: { fact: /reference/currency }
      account: { value: balance }
      payee: { fact: /reference/payee }
      reference: /payment_intent
    require_reference: true
    approval_above: [USD 500.00, EUR 500.00, GBP 500.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }

  # Reads. Their responses can contain text that outsiders wrote.
  retrieve_balance: &read
    surface: stripe
    tier: read
    scope: stripe.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get_stripe_account_info: *read
  list_customers: *read
  list_products: *read
  list_prices: *read
  list_coupons: *read
  list_invoices: *read
  list_payment_intents: *read
  list_refunds: *read
  list_subscriptions: *read
  list_disputes: *read
  search_stripe_resources: *read
  fetch_stripe_resources: *read
  search_stripe_documentation: *read

  # Changes that move no money.
  create_customer: &edit
    surface: stripe
    tier: write
    scope: stripe.edit
    calls_per_minute: 30
    args: { type: object }
  create_product: *edit
  create_price: *edit
  create_invoice: *edit

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  create_invoice_item: &change
    surface: stripe
    tier: high_impact
    scope: stripe.change
    calls_per_minute: 30
    args: { type: object }
  finalize_invoice: *change
  create_payment_link: *change
  create_coupon: *change
  update_subscription: *change
  cancel_subscription: *change
  update_dispute: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: stripe
    tier: high_impact
    scope: stripe.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
