agents:
  payables: [invoices.read, payments.initiate, refunds.initiate]

principals:
  alice: [invoices.read, payments.initiate, refunds.initiate]
  Alice@Example.com: [invoices.read, payments.initiate]
  Mallory@Example.com: [invoices.read, payments.initiate]

rates: { USD: 1, EUR: 1.08 }

approvals:
  groups:
    controllers: [bob, Carol@Example.com, erin]
    cfo: [dana, erin]

budgets:
  - { per: [payee], window: 30d, total: USD 100000.00 }
  - { per: [account], window: 7d, value: [USD 200000.00, EUR 50000.00] }

tools:
  invoices.read:
    surface: payments
    tier: read
    scope: invoices.read
    args: { type: object, properties: { id: { type: string } }, required: [id] }
    returns_outside_text: true

  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 120
    args:
      type: object
      properties:
        from: { type: string }
        to: { type: string }
        amount: { type: string }
        currency: { type: string }
        invoice: { type: string }
        memo: { type: string, maxLength: 140 }
        pin: { type: string }
      required: [from, to, amount, currency]
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
    secret: [/pin]
    approval_above: [USD 1000.00, EUR 1000.00]
    approvers:
      - { count: 1, groups: [controllers] }
      - { above: [USD 10000.00, EUR 10000.00], count: 1, groups: [cfo] }
      - { above: [USD 10000.00, EUR 10000.00], count: 2, groups: [controllers, cfo] }
    budgets:
      - { per: [agent], window: 24h, count: 30, value: [USD 50000.00, EUR 10000.00] }

  refunds.create:
    surface: payments
    tier: write
    scope: refunds.initiate
    args:
      type: object
      properties:
        from: { type: string }
        to: { type: string }
        amount: { type: string }
        currency: { type: string }
        invoice: { type: string }
        memo: { type: string, maxLength: 140 }
        pin: { type: string }
      required: [from, to, amount, currency]
    payment: { amount: /amount, currency: /currency, account: /from, payee: /to, reference: /invoice }
