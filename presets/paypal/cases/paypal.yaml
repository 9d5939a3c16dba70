# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small refund is allowed
    <<: &refund
      tool: create_refund
      args: { capture_id: CAPTURE1, amount: { currency_code: USD, value: "25.00" } }
      facts:
        reference: { id: CAPTURE1, payee: PAYER1, currency: USD, total: "9000.00" }
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD }
    expect: allow
  - name: a large refund needs approval
    <<: *refund
    steps:
      - { args: { amount: { value: "8000.00" } }, expect: review, reasons: approval_required }
  - name: a resent refund is not executed again
    <<: *refund
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a refund with no amount is judged on the whole payment
    <<: *refund
    steps:
      - { args: { amount: null }, expect: review, reasons: approval_required }
  - name: a refund of a payment that is not found needs approval
    <<: *refund
    steps:
      - { facts: { reference: null, payee: { exists: false } }, expect: review, reasons: unknown_payee }
  - name: capturing an order needs approval
    tool: pay_order
    expect: review
    reasons: high_impact
  - name: accepting a dispute needs approval
    tool: accept_dispute_claim
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
