# METADATA
# description: Controls on tools that make payments. They add to `deny`, `review` and `flagged` as the others do.
package warden.payments

import data.warden.call

deny contains {"code": "invalid_payment", "message": input.payment.problem} if input.payment.problem

deny contains {
	"code": "amount_not_positive",
	"message": $"The amount must be above zero, and it is {input.payment.text}.",
} if {
	not input.payment.problem
	input.payment.minor <= 0
}

deny contains {
	"code": "currency_mismatch",
	"message": $"The payment is in {input.payment.currency}, but the account is in {_other_currency}.",
} if {
	_other_currency
	not call.tool.payment.convert
}

deny contains {
	"code": "rate_missing",
	"message": $"The account is in {_other_currency}, and the policy lacks a rate from {input.payment.currency} to it.",
	"ref": "account",
} if {
	_other_currency
	call.tool.payment.convert
	not input.payment.funding
}

_other_currency := currency if {
	currency := input.facts.account.currency
	is_string(currency)
	not _is_payment_currency(currency)
	not input.payment.problem
	not _is_incoming
}

_is_incoming if call.tool.payment.direction == "in"

_is_payment_currency(currency) if {
	currency == input.payment.currency
} else if {
	upper(currency) == input.payment.currency
}
