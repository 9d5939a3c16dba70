# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small payment is allowed
    <<: &payment
      tool: create_payment_orders
      args: { amount: 2500, direction: credit, type: ach, originating_account_id: internal-1, receiving_account_id: external-1 }
      facts:
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD }
    expect: allow
  - name: a large payment needs approval
    <<: *payment
    steps:
      - { args: { amount: 800000 }, expect: review, reasons: approval_required }
  - name: a resent payment is not executed again
    <<: *payment
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: an order that creates its receiving account needs approval
    <<: *payment
    steps:
      - { args: { receiving_account: { party_name: Acme } }, expect: review, reasons: high_impact }
  - name: a debit needs approval
    <<: *payment
    steps:
      - { args: { direction: debit }, expect: review, reasons: high_impact }
  - name: a bulk request is denied if one payee is unknown
    tool: create_bulk_requests
    args:
      action_type: create
      resource_type: payment_order
      resources:
        - { amount: 2500, direction: credit, originating_account_id: internal-1, receiving_account_id: external-1 }
        - { amount: 2600, direction: credit, originating_account_id: internal-1, receiving_account_id: external-2 }
    facts:
      account: { currency: USD }
      items: [{ payee: { exists: true, name: Acme Supplies Ltd } }, { payee: { exists: false } }]
    expect: deny
    reasons: unknown_payee
  - name: running code needs approval
    tool: execute
    expect: review
    reasons: high_impact
  - name: a change to an external account needs approval
    tool: update_external_accounts
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
