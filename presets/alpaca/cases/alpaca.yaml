# "warden policy test" and "warden policy publish" run these cases. Update their amounts if you change a threshold.
defaults:
  agent_class: assistant
  principal: alice

cases:
  - name: a small order is allowed
    <<: &order
      tool: place_stock_order
      args: { symbol: ACME, side: buy, qty: "2" }
      facts:
        quote: { price: 190 }
        payee: { exists: true, name: Acme Supplies Ltd }
        account: { currency: USD, cleared: "5000000" }
    expect: allow
  - name: a large order needs approval
    <<: *order
    steps:
      - { args: { qty: "10000" }, expect: review, reasons: approval_required }
  - name: a resent order is not executed again
    <<: *order
    steps:
      - { key: first, expect: allow }
      - { resend: first, expect: duplicate }
  - name: a market order is not judged by a limit price
    <<: *order
    steps:
      - { args: { qty: "10000", limit_price: "0.01" }, expect: review, reasons: approval_required }
  - name: a limit order is judged by its limit price
    <<: *order
    steps:
      - { args: { type: limit, limit_price: "900" }, expect: review, reasons: approval_required }
  - name: a sale is judged at the last price
    <<: *order
    steps:
      - { args: { side: sell, qty: "10000", type: limit, limit_price: "0.01" }, expect: review, reasons: approval_required }
  - name: an order by notional value is judged on it
    <<: *order
    steps:
      - { args: { qty: null, notional: "5000" }, expect: review, reasons: approval_required }
  - name: a market order with no quote is denied
    <<: *order
    steps:
      - { facts: { quote: null }, expect: deny }
  - name: an option order needs approval
    tool: place_option_order
    expect: review
    reasons: high_impact
  - name: replacing an order needs approval
    tool: replace_order_by_id
    expect: review
    reasons: high_impact
  - name: an unlisted tool needs approval
    tool: unlisted_tool
    expect: review
    reasons: high_impact
