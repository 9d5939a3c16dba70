# The `warden proxy` configuration for this bank. The bank's read tools supply the facts for each payment.
tools:
  transfers.create:
    facts:
      account: { tool: accounts.get, args: { id: /from }, fields: { currency: /currency, cleared: /balance } }
      payee: { tool: payees.get, args: { id: /to }, fields: { name: /name } }
      reference: { tool: invoices.read, args: { id: /invoice }, fields: { payee: /payee, total: /total } }
    not_found_when: ^Not found
    failed_when: ^Declined
    ledger_ref: /transfer_id
