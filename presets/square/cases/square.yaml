# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small refund is allowed
    <<: &refund
      tool: make_api_request
      args:
        service: refunds
        method: payment
        request: { payment_id: PAY1, amount_money: { amount: 2500, currency: USD } }
      facts:
        reference: { id: PAY1, payee: CUSTOMER1, currency: USD, total: "9000" }
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD }
    expect: allow
  - name: a large refund needs approval
    <<: *refund
    steps:
      - { args: { request: { amount_money: { amount: 800000 } } }, expect: review, reasons: approval_required }
  - name: a resent refund is not executed again
    <<: *refund
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: an unlinked refund is denied
    <<: *refund
    steps:
      - { args: { request: { unlinked: true } }, expect: deny, reasons: invalid_args }
  - name: a read is allowed
    tool: make_api_request
    args: { service: payments, method: list }
    expect: allow
  - name: a large charge needs approval
    tool: make_api_request
    args:
      service: payments
      method: create
      request: { source_id: card, customer_id: CUSTOMER1, amount_money: { amount: 800000, currency: USD } }
    facts: { payee: { exists: true, name: Acme Supplies Ltd } }
    expect: review
    reasons: approval_required
  - name: a change to a vendor needs approval
    tool: make_api_request
    args: { service: vendors, method: update }
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
