# For "warden proxy --surface alpaca --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  not_found_when: 'HTTP error 404'
  # A timeout and a 5xx status are not listed, because the order may have been placed.
  failed_when: '"http_status":\s*4(?!08)\d\d\b|HTTP error 4(?!08)\d\d\b|requires stop_loss_stop_price'
tools:
  place_stock_order: &order
    facts: &facts
      account:
        tool: get_account_info
        fields: { currency: /data/currency, cleared: /data/cash }
      payee:
        tool: get_asset
        args: { symbol_or_asset_id: /symbol }
        fields: { name: { first: [/data/name, /data/symbol] } }
      quote:
        tool: get_stock_latest_trade
        args: { symbols: /symbol }
        find: { in: /data/trades }
        fields: { price: /p }
    key_arg: client_order_id
    ledger_ref: /data/id

  place_crypto_order:
    <<: *order
    facts:
      <<: *facts
      payee:
        fields: { name: /symbol }
      quote:
        tool: get_crypto_latest_trade
        args: { symbols: /symbol, loc: { value: us } }
        find: { in: /data/trades }
        fields: { price: /p }

  place_option_order:
    key_arg: client_order_id
    ledger_ref: /data/id
