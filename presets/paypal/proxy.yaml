# For "warden proxy --surface paypal --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  failed_when: '^\{"ok":false,"status":4(?!08|09)\d\d,'
tools:
  create_refund:
    facts:
      reference:
        <<: &capture
          tool: list_transactions
          args: { transaction_id: /capture_id }
          find: { in: /transaction_details, where: { /transaction_info/transaction_id: /capture_id } }
        fields:
          id: /transaction_info/transaction_id
          payee: { first: [/transaction_info/paypal_account_id, /transaction_info/transaction_id] }
          currency: /transaction_info/transaction_amount/currency_code
          total: /transaction_info/transaction_amount/value
      payee:
        <<: *capture
        fields:
          name: { first: [/payer_info/payer_name/alternate_full_name, { fact: /reference/payee }] }
      account:
        fields: { currency: { first: [/amount/currency_code, { fact: /reference/currency }] } }
    succeeded_when: '"status":"(COMPLETED|PENDING)"'
    ledger_ref: /id

  pay_order:
    ledger_ref: /response/purchase_units/0/payments/captures/0/id
