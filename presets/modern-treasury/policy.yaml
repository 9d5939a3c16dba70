# For Modern Treasury's MCP server (modern-treasury-mcp), in the versions that have one tool for each endpoint. The tool
# "execute" runs code whose payments Warden cannot read, so each call of it needs approval.
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [modern-treasury.read, payments.create, modern-treasury.change]

principals:
  alice: [modern-treasury.read, payments.create, modern-treasury.change]

controls:
  cleared_funds: { action: "off" } # an internal account has no balance field

tools:
  create_payment_orders:
    surface: modern-treasury
    scope: payments.create
    calls_per_minute: 30
    args: { type: object, required: [amount, direction, originating_account_id] }
    variants:
      - when: { /direction: credit, /receiving_account: null, /foreign_exchange_indicator: null }
        tier: write
        payment: &payment_order
          amount: /amount
          unit: minor
          currency: { first: [/currency, { fact: /account/currency }] }
          account: /originating_account_id
          payee: /receiving_account_id
        approval_above: [USD 1000.00, EUR 1000.00, GBP 1000.00] # any other currency needs approval
        budgets:
          - { per: [agent], window: 24h, count: 100 }
      # A debit pulls money from another party's account.
      - when: { /direction: debit, /receiving_account: null, /foreign_exchange_indicator: null }
        tier: high_impact
        payment: { <<: *payment_order, direction: in }
      # An order that creates its receiving account, or that exchanges currency.
      - when: {}
        tier: high_impact

  # The results of a bulk request arrive later, so Warden cannot release the hold of an item that fails.
  create_bulk_requests:
    surface: modern-treasury
    tier: high_impact
    scope: payments.create
    calls_per_minute: 30
    args: { type: object }
    variants:
      - when: { /action_type: create, /resource_type: payment_order }
        args:
          type: object
          required: [resources]
          properties:
            resources:
              type: array
              items:
                type: object
                required: [direction]
                properties: { direction: { const: credit } }
                additionalProperties: true
            metadata: { type: object }
        payment: { <<: *payment_order, items: /resources }
      - when: {}

  # Reads. Their responses can contain text that outsiders wrote.
  list_payment_orders: &read
    surface: modern-treasury
    tier: read
    scope: modern-treasury.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  retrieve_payment_orders: *read
  list_internal_accounts: *read
  retrieve_internal_accounts: *read
  list_external_accounts: *read
  retrieve_external_accounts: *read
  list_counterparties: *read
  retrieve_counterparties: *read
  list_expected_payments: *read
  retrieve_expected_payments: *read
  list_transactions: *read
  retrieve_transactions: *read
  list_returns: *read
  retrieve_returns: *read
  list_invoices: *read
  retrieve_invoices: *read
  list_bulk_requests: *read
  retrieve_bulk_requests: *read
  list_bulk_results: *read
  retrieve_bulk_results: *read

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  execute: &change
    surface: modern-treasury
    tier: high_impact
    scope: modern-treasury.change
    calls_per_minute: 30
    args: { type: object }
  create_async_payment_orders: *change
  update_payment_orders: *change
  create_returns: *change
  create_counterparties: *change
  update_counterparties: *change
  delete_counterparties: *change
  collect_account_counterparties: *change
  create_external_accounts: *change
  update_external_accounts: *change
  delete_external_accounts: *change
  verify_external_accounts: *change
  create_account_details: *change
  delete_account_details: *change
  create_routing_details: *change
  delete_routing_details: *change
  create_invoices: *change
  update_invoices: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: modern-treasury
    tier: high_impact
    scope: modern-treasury.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
