package warden.payments

import data.warden.call

flagged contains {"control": "split", "reason": {
	"code": "split_payment",
	"message": concat(" ", [
		$"With {input.payment.text} more, unapproved payments to this payee",
		$"would come to more than {threshold.text} in {data.settings.controls.split.window.text}.",
	]),
}} if {
	_unapproved > 0
	threshold := call.tool.approval_above[input.payment.currency]

	# A larger payment already needs approval, and a second reason that appeared later would void that approval.
	input.payment.minor <= threshold.minor
	_unapproved + input.payment.minor > threshold.minor
}

# Payments of different verified invoices are not parts of one payment.
_unapproved := input.usage.payment.reference_unapproved if {
	is_number(input.usage.payment.reference_unapproved)
} else := input.usage.payment.unapproved
