# Who may do what, up to how much. After an edit:
#
#   warden policy test DIR                       check it and run cases/*.yaml
#   warden policy diff DIR                       see what changes
#   warden policy publish DIR --reason "why"     make it live on every replica

# Each class of agent and its scopes. A call needs the tool's scope twice: from the class, and from the person that
# the agent acts for. A scope is one verb on one resource. Wildcards and roles such as "admin" are refused.
agents:
  payables: [invoices.read, payments.initiate]
  support: [invoices.read, payments.initiate_below_1000]

# People and their scopes. Used when no authorization service is set.
principals:
  alice: [invoices.read, payments.initiate]

# A bounded scope grants another one for payments strictly below an amount.
bounded_scopes:
  payments.initiate_below_1000: { grants: payments.initiate, below: [USD 1000.00] }

# A tool that is not listed here is denied.
tools:
  invoices.read:
    surface: payments # the tool server that offers it
    tier: read # read, draft, write, or high_impact, which always needs a person
    scope: invoices.read
    calls_per_minute: 600 # for each agent
    args: { type: object, properties: { id: { type: string } }, required: [id] }

  transfers.create:
    surface: payments
    tier: write
    scope: payments.initiate
    calls_per_minute: 30
    args: # a JSON Schema; where it lists properties, others are refused
      type: object
      properties:
        from: { type: string }
        to: { type: string }
        amount: { type: [string, number] }
        currency: { type: string }
        invoice: { type: string }
        memo: { type: string }
      required: [from, to, amount, currency, invoice]
    payment: # where the payment is in the arguments; a constant is written { value: USD }
      amount: /amount
      unit: major # dollars; "minor" for cents
      currency: /currency
      account: /from
      payee: /to
      reference: /invoice
    unknown_payee: deny # or review
    # A person must approve anything strictly above these, and anything in another currency.
    approval_above: [USD 1000.00, JPY 150000]
    # approvers:
    #   - { above: [USD 10000.00], count: 2, groups: [treasury] }
    # Rolling windows, for each agent, principal, payee or account. A breach is denied, and the agent's writes then go
    # to a person until someone restores it.
    budgets:
      - { per: [agent], window: 1h, count: 20, value: [USD 5000.00, JPY 750000] }

# The rest shows the defaults. Remove the "# " from the lines that you change and from their headings.

# controls: # each action is deny, review or off
#   duplicate: { action: review, window: 90d, window_without_reference: 24h } # the same payment under a new key
#   split: { action: review, window: 24h } # small payments to one payee that add up to the threshold
#   payee_changed: { action: review } # the first payment after a payee's details changed
#   cleared_funds: { action: deny } # more than the account holds after payments in flight
#   instructions: { action: review } # a write in a run that read injected instructions
#   exfiltration: { action: review } # sending out after reading private data and untrusted text

# approvals:
#   expire_after: 24h
#   max_pending_per_agent: 100
#   groups: {} # such as { treasury: [bob, carol] }
#   escalate_after: 1h
#   escalate_to: []

# runs: { max_calls: 5000, max_denials: 100, max_duration: 24h, max_repeats: 50 } # what ends a run

# calendar:
#   time_zone: UTC
#   business_hours: { from: "09:00", to: "17:00", days: [mon, tue, wed, thu, fri] }
#   holidays: []

# publishing:
#   second_admin: false # true: a version goes live when two different admins have published it
