# For Alpaca's MCP server (alpaca-mcp-server).
#
# Replace the agent class and the principal with your own, and set the thresholds and budgets. To deny a tool, give it a
# scope that no agent class has.

agents:
  assistant: [alpaca.read, orders.place, alpaca.edit, alpaca.change]

principals:
  alice: [alpaca.read, orders.place, alpaca.edit, alpaca.change]

tools:
  place_stock_order: &order
    surface: alpaca
    tier: write
    scope: orders.place
    calls_per_minute: 30
    args:
      type: object
      required: [symbol, side]
      properties:
        symbol: { type: string, pattern: "^[A-Z0-9.]+(/USD)?$" } # one symbol, priced in USD
        side: { enum: [buy, sell] }
        qty: { type: [string, "null"] }
        notional: { type: [string, "null"] }
        type: { type: string }
        time_in_force: { type: string }
        limit_price: { type: [string, "null"] }
        stop_price: { type: [string, "null"] }
        trail_price: { type: [string, "null"] }
        trail_percent: { type: [string, "null"] }
        extended_hours: { type: boolean }
        client_order_id: { type: [string, "null"] }
        order_class: { type: [string, "null"] }
        take_profit_limit_price: { type: [string, "null"] }
        stop_loss_stop_price: { type: [string, "null"] }
        stop_loss_limit_price: { type: [string, "null"] }
        advanced_instructions: { type: [object, "null"] }
    payment: &market_order
      amount: { first: [{ product: [/qty, { fact: /quote/price }] }, /notional] }
      currency: { value: USD }
      account: { value: brokerage }
      payee: /symbol
    approval_above: USD 1000.00
    budgets:
      - { per: [agent], window: 24h, count: 100 }
    variants:
      - when: { /side: buy, /type: [limit, stop_limit], /notional: null }
        payment: { <<: *market_order, amount: { product: [/qty, /limit_price] } }
      - when: { /side: buy, /type: [market, null], /notional: null }
      - when: { /side: buy, /type: [market, null], /qty: null }
      # A sale is judged at the last traded price, because a low limit_price does not lower what it fetches.
      - when: { /side: sell, /notional: null }
        payment: { <<: *market_order, direction: in }
      - when: { /side: sell, /qty: null }
        payment: { <<: *market_order, direction: in }
      # Any other order, such as a stop order to buy, has no known maximum price.
      - when: {}
        tier: high_impact
  place_crypto_order: *order

  # Reads. Their responses can contain text that outsiders wrote.
  get_account_info: &read
    surface: alpaca
    tier: read
    scope: alpaca.read
    calls_per_minute: 120
    args: { type: object }
    returns_outside_text: true
  get_account_config: *read
  get_portfolio_history: *read
  get_account_activities: *read
  get_account_activities_by_type: *read
  get_orders: *read
  get_order_by_id: *read
  get_order_by_client_id: *read
  get_all_positions: *read
  get_open_position: *read
  get_watchlists: *read
  get_watchlist_by_id: *read
  get_all_assets: *read
  get_asset: *read
  get_option_contracts: *read
  get_option_contract: *read
  get_calendar: *read
  get_clock: *read
  get_corporate_action_announcements: *read
  get_corporate_action_announcement: *read
  get_stock_bars: *read
  get_stock_quotes: *read
  get_stock_trades: *read
  get_stock_latest_bar: *read
  get_stock_latest_quote: *read
  get_stock_latest_trade: *read
  get_stock_snapshot: *read
  get_most_active_stocks: *read
  get_market_movers: *read
  get_crypto_bars: *read
  get_crypto_quotes: *read
  get_crypto_trades: *read
  get_crypto_latest_bar: *read
  get_crypto_latest_quote: *read
  get_crypto_latest_trade: *read
  get_crypto_snapshot: *read
  get_crypto_latest_orderbook: *read
  get_option_bars: *read
  get_option_trades: *read
  get_option_latest_trade: *read
  get_option_latest_quote: *read
  get_option_snapshot: *read
  get_option_chain: *read
  get_option_exchange_codes: *read
  get_corporate_actions: *read
  get_news: *read
  get_fixed_income_latest_quotes: *read
  get_locates: *read
  get_locate: *read
  get_locate_quotes: *read
  search_alpaca_docs: *read
  fetch_alpaca_doc: *read
  search_alpaca_api_specs: *read
  list_alpaca_api_endpoints: *read
  get_alpaca_endpoint_docs: *read

  # Changes that move no money.
  create_watchlist: &edit
    surface: alpaca
    tier: write
    scope: alpaca.edit
    calls_per_minute: 30
    args: { type: object }
  update_watchlist_by_id: *edit
  delete_watchlist_by_id: *edit
  add_asset_to_watchlist_by_id: *edit
  remove_asset_from_watchlist_by_id: *edit
  cancel_order_by_id: *edit

  # Changes that move money indirectly, change a payee or cannot be undone. Each needs approval.
  place_option_order: &change
    surface: alpaca
    tier: high_impact
    scope: alpaca.change
    calls_per_minute: 30
    args: { type: object }
  update_account_config: *change
  replace_order_by_id: *change
  cancel_all_orders: *change
  close_position: *change
  close_all_positions: *change
  exercise_options_position: *change
  do_not_exercise_options_position: *change
  create_locate: *change

  # The proxy submits a call to any other tool of the server under this entry. Remove it to deny such calls.
  unlisted_tool:
    surface: alpaca
    tier: high_impact
    scope: alpaca.change
    calls_per_minute: 30
    args: { type: object }
    returns_outside_text: true
