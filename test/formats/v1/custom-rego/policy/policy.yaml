agents:
  payables: [invoices.read, payments.initiate]

principals:
  alice: [invoices.read, payments.initiate]

rates: { USD: 1, EUR: 1.08 }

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
    approval_above: [USD 1000.00]
    budgets:
      - { per: [agent], window: 24h, count: 20, value: [USD 5000.00] }
