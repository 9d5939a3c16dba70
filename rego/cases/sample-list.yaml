# These cases test lists/sample.csv, whose entry is fictional. Delete both files once you have lists of your own.

defaults:
  agent_class: payables
  principal: alice
  tool: transfers.create
  args: { from: ops, to: DE89370400440532013000, amount: "0.50", currency: USD, invoice: INV-7 }
  facts:
    account: { currency: USD, cleared: "25000.00" }
    payee: { exists: true, name: Acme Supplies Ltd }

cases:
  - name: a listed account is denied however it is spaced
    args: { to: xx00 sample 0000 0000 01 }
    expect: deny
    reasons: payee_blocked

  - name: a listed name is denied
    facts: { payee: { name: ZYXWARA QUILLFEATHER SHELL HOLDINGS } }
    expect: deny
    reasons: payee_listed

  # A sequence. "key" names a call so that later steps can refer to it.
  - name: a near match needs approval from someone other than the principal
    facts: { payee: { name: Zyxwara Quilfeather Shell Holdings } }
    steps:
      - { key: pay, expect: review, reasons: payee_near_match }
      - { approve: pay, by: alice, refused: self_approval }
      - { wait: 1m }
      - { resend: pay, expect: review }
