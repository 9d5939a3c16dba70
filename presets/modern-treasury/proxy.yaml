# For "warden proxy --surface modern-treasury --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  not_found_when: '^(MCP error -?\d+: )?404 '
  failed_when: '^(MCP error -?\d+: )?(400|401|403|404|422|429) '
  ledger_ref: /id
tools:
  create_payment_orders:
    facts:
      account: &account
        tool: retrieve_internal_accounts
        args: { id: /originating_account_id }
        fields: { currency: /currency }
      payee: &payee
        tool: retrieve_external_accounts
        args: { id: /receiving_account_id }
        fields: { id: /id, name: /party_name, details: /account_details/0/id }

  create_bulk_requests:
    variants:
      - when: { /action_type: create, /resource_type: payment_order }
        facts:
          account: { <<: *account, args: { id: /resources/0/originating_account_id } }
        items:
          over: /resources
          facts: { payee: *payee }
