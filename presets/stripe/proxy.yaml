# For "warden proxy --surface stripe --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
tools:
  create_refund:
    exponents: { CLP: 0, CVE: 2, IDR: 2, ISK: 2, MGA: 0, UGX: 2 }
    facts:
      charge:
        - tool: list_payment_intents # returns only the 100 latest payments
          args: { limit: { value: 100 } }
          find: { where: { /id: /payment_intent } }
          fields: &charge
            id: /id
            currency: /currency
            remaining: /amount_received # an upper bound: a payment intent does not show earlier refunds
            customer: { first: [/customer, /id] }
            name: { first: [/shipping/name, /receipt_email, /customer, /id] }
        - tool: fetch_stripe_resources
          args: { id: /payment_intent }
          fields: *charge
      reference:
        fields:
          id: { fact: /charge/id }
          payee: { fact: /charge/customer }
          currency: { fact: /charge/currency }
          total: { minor: { fact: /charge/remaining }, currency: { fact: /charge/currency } }
      payee:
        fields: { name: { fact: /charge/name } }
      account:
        tool: retrieve_balance
        find: { in: /available, where: { /currency: { fact: /charge/currency } } }
        fields: { currency: /currency, cleared: { minor: /amount, currency: /currency } }
      stripe_balance:
        tool: retrieve_balance
        fields: { available: /available, pending: /pending }
    succeeded_when: '"status":\s*"(succeeded|pending|requires_action)"'
    failed_when: '"status":\s*"(failed|canceled)"|\b(invalid_request|card|authentication|rate_limit)_error\b'
    # The server gives this response for a refusal and for an outage alike.
    verify_failure:
      when: Failed to create refund
      unchanged: [/stripe_balance/available, /stripe_balance/pending]
      after: 5m # the hold stays open this long, in case the refund still takes effect
    ledger_ref: /id
