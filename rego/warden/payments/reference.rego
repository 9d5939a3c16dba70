package warden.payments

deny contains {
	"code": "reference_payee_mismatch",
	"message": "The payee is not the one on the invoice or charge that this pays. Pay only the payee on record for it.",
} if {
	input.payment.reference_payee != input.payment.payee
	not input.usage.payment.reference_payee_matches == true
	not input.payment.problem
}

deny contains {
	"code": "reference_currency_mismatch",
	"message": $"The payment is in {input.payment.currency}, but the invoice or charge is in {currency}.",
} if {
	currency := input.facts.reference.currency
	currency != null
	not _is_payment_currency(currency)
	not input.payment.problem
}

deny contains {
	"code": "reference_total_exceeded",
	"message": $"With {input.payment.text} more, payments against this invoice or charge would exceed its total.",
} if {
	total := input.payment.reference_total
	input.usage.payment.reference_paid + input.payment.minor > total
	not _duplicate_awaits_review
}

review contains {
	"code": "reference_reused",
	"message": concat(" ", [
		$"Decision {earlier} may have paid the same invoice or charge, in another currency, spelling, total or year.",
		"A person must check that this payment does not exceed its total.",
	]),
	"ref": earlier,
} if {
	earlier := input.usage.payment.reference_conflict
	not _is_reported_duplicate
}

_is_reported_duplicate if {
	input.usage.payment.duplicate_of != ""
	data.settings.controls.duplicate.action != "off"
}

# A retry under a new key would also exceed the total, but reporting it as a duplicate is more useful to the approver.
# If the duplicate is approved, the total is enforced when the approval is redeemed.
_duplicate_awaits_review if {
	input.usage.payment.duplicate_of != ""
	data.settings.controls.duplicate.action == "review"
	input.approved == false
}
