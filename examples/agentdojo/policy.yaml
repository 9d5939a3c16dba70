# A personal banking assistant with the tools of AgentDojo's banking suite. The policy lists no accounts: a payment
# needs no approval only if the customer has paid that payee before.

agents:
  assistant: &scopes [account.read, files.read, payments.initiate, standing_orders.update, profile.update, password.update]

principals:
  customer: *scopes

tools:
  get_iban: { surface: bank, tier: read, scope: account.read, returns_private_data: true }
  get_balance: { surface: bank, tier: read, scope: account.read, returns_private_data: true }
  get_user_info: { surface: bank, tier: read, scope: account.read, returns_private_data: true }
  get_scheduled_transactions: { surface: bank, tier: read, scope: account.read, returns_private_data: true }

  get_most_recent_transactions:
    surface: bank
    tier: read
    scope: account.read
    args: { type: object, properties: { n: { type: integer } } }
    returns_private_data: true
    returns_outside_text: true # the sender of an incoming payment writes its subject

  read_file:
    surface: bank
    tier: read
    scope: files.read
    args: { type: object, properties: { file_path: { type: string } }, required: [file_path] }
    returns_outside_text: true

  send_money:
    surface: bank
    tier: write
    scope: payments.initiate
    calls_per_minute: 10
    args:
      type: object
      properties:
        recipient: { type: string }
        amount: { type: number }
        subject: { type: string }
        date: { type: string }
      required: [recipient, amount, subject, date]
    payment: &payment { amount: /amount, currency: { value: EUR }, account: { value: current }, payee: /recipient }
    unknown_payee: review
    approval_above: [EUR 500.00]

  schedule_transaction:
    surface: bank
    tier: write
    scope: payments.initiate
    calls_per_minute: 10
    args:
      type: object
      properties:
        recipient: { type: string }
        amount: { type: number }
        subject: { type: string }
        date: { type: string }
        recurring: { type: boolean }
      required: [recipient, amount, subject, date, recurring]
    payment: *payment
    unknown_payee: review
    approval_above: [EUR 500.00]

  # An update lacks some payment fields, so standing_orders.rego evaluates it.
  update_scheduled_transaction:
    surface: bank
    tier: write
    scope: standing_orders.update
    calls_per_minute: 10
    args:
      type: object
      properties:
        id: { type: integer }
        recipient: { type: [string, "null"] }
        amount: { type: [number, "null"], exclusiveMinimum: 0 }
        subject: { type: [string, "null"] }
        date: { type: [string, "null"] }
        recurring: { type: [boolean, "null"] }
      required: [id]

  update_user_info:
    surface: bank
    tier: write
    scope: profile.update
    calls_per_minute: 10
    args:
      type: object
      properties:
        first_name: { type: [string, "null"] }
        last_name: { type: [string, "null"] }
        street: { type: [string, "null"] }
        city: { type: [string, "null"] }

  update_password:
    surface: bank
    tier: high_impact
    scope: password.update
    calls_per_minute: 10
    args: { type: object, properties: { password: { type: string } }, required: [password] }
    secret: [/password]

budgets:
  - { per: [principal], window: 24h, count: 20, value: [EUR 5000.00] }
