# For Adyen's MCP server (@adyen/mcp). The server cannot read a payment, so Warden does not know who is refunded or how
# much they paid. Adyen itself limits a refund to the original payer and amount.
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [adyen.read, refunds.create, charges.create, adyen.change]

principals:
  alice: [adyen.read, refunds.create, charges.create, adyen.change]

controls:
  cleared_funds: { action: "off" } # the server does not show the balance

tools:
  refund_payment:
    surface: adyen
    tier: write
    scope: refunds.create
    calls_per_minute: 30
    args:
      type: object
      required: [pspReference, currency, value, merchantAccount]
      properties:
        pspReference: { type: string }
        currency: { type: string }
        value: { type: integer }
        merchantAccount: { type: string }
        reference: { type: string }
        idempotencyKey: { type: string }
    payment:
      amount: /value
      unit: minor
      exponents: &exponents { CLP: 2, CVE: 0, IDR: 0, ISK: 2, MGA: 2, UGX: 0 }
      currency: /currency
      account: /merchantAccount
      payee: /pspReference
      reference: /pspReference
    approval_above: [USD 500.00, EUR 500.00, GBP 500.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }

  create_payment_links: &checkout
    surface: adyen
    tier: write
    scope: charges.create
    calls_per_minute: 30
    args:
      type: object
      required: [currency, value, merchantAccount, reference]
      properties:
        currency: { type: string }
        value: { type: integer }
        merchantAccount: { type: string }
        reference: { type: string }
        countryCode: { type: string }
        returnUrl: { type: string }
    payment:
      direction: in
      amount: /value
      unit: minor
      exponents: *exponents
      currency: /currency
      account: /merchantAccount
      payee: /reference
      reference: /reference
    approval_above: [USD 1000.00, EUR 1000.00, GBP 1000.00] # any other currency needs approval
    budgets:
      - { per: [agent], window: 24h, count: 100 }
  create_payment_session: *checkout

  # Reads. Their responses can contain text that outsiders wrote.
  get_payment_link: &read
    surface: adyen
    tier: read
    scope: adyen.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get_payment_session: *read
  get_payment_methods: *read

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  cancel_payment: &change
    surface: adyen
    tier: high_impact
    scope: adyen.change
    calls_per_minute: 30
    args: { type: object }
  update_payment_link: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: adyen
    tier: high_impact
    scope: adyen.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
