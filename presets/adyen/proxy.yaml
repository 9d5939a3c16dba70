# For "warden proxy --surface adyen --config": where the facts come from, and how to read the responses.
allow_missing_tools: true # the server may be started with only some of its tools
defaults:
  failed_when: '^"?Failed to [^.]+\. Error: .*(statusCode\\?":|HTTP Exception: )4(?!08|09)\d\d'
tools:
  refund_payment:
    facts:
      account: { fields: { currency: /currency } }
      payee: { fields: { name: /pspReference } }
    succeeded_when: '"status":"received"' # Adyen reports the final result later, by webhook
    key_arg: idempotencyKey
    ledger_ref: /pspReference

  cancel_payment:
    ledger_ref: /pspReference

  create_payment_links: &checkout
    facts:
      payee: { fields: { name: /reference } }
    ledger_ref: /id
  create_payment_session: *checkout
