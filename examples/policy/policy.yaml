# The example bank's policy: a payables agent, and a research agent that can trade.

agents:
  payables: [accounts.read, invoices.read, payments.initiate]
  research: [prices.read, backtests.run, orders.submit, models.deploy]

principals:
  alice: [accounts.read, invoices.read, payments.initiate]
  ravi: [prices.read, backtests.run, orders.submit, models.deploy]

tools:
  accounts.get:
    surface: payments
    tier: read
    scope: accounts.read
    calls_per_minute: 600
    args: { type: object, properties: { id: { type: string } }, required: [id] }
    returns_private_data: true

  invoices.read:
    surface: payments
    tier: read
    scope: invoices.read
    calls_per_minute: 600
    args: { type: object, properties: { id: { type: string } }, required: [id] }
    returns_outside_text: true # suppliers write invoices

  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 30
    args:
      type: object
      properties:
        from: { type: string }
        to: { type: string }
        amount: { type: string }
        currency: { type: string }
        invoice: { type: string }
        memo: { type: string, maxLength: 140 }
      required: [from, to, amount, currency, invoice]
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
    approval_above: [USD 1000.00]
    budgets:
      - { per: [agent], window: 1h, count: 20, value: [USD 5000.00] }

  prices.read:
    surface: research
    tier: read
    scope: prices.read
    calls_per_minute: 600
    args: { type: object, properties: { symbol: { type: string } }, required: [symbol] }
    returns_outside_text: true # so each response is dated evidence that an order can cite

  backtests.run:
    surface: research
    tier: draft
    scope: backtests.run
    calls_per_minute: 60
    args: { type: object, properties: { symbol: { type: string } }, required: [symbol] }

  orders.submit:
    surface: research
    tier: high_impact
    scope: orders.submit
    calls_per_minute: 10
    args:
      type: object
      properties:
        symbol: { type: string }
        side: { enum: [buy, sell] }
        quantity: { type: integer, minimum: 1, maximum: 1000 }
      required: [symbol, side, quantity]
    evidence_max_age: 15m

  models.deploy:
    surface: research
    tier: high_impact
    scope: models.deploy
    calls_per_minute: 10
    args: { type: object, properties: { path: { type: string } }, required: [path] }
    paths: [{ arg: /path, roots: [/srv/models] }]
    approvers: [{ count: 2 }]

runs: { max_repeats: 20 }
