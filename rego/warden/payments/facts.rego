package warden.payments

import data.warden.call

deny contains {
	"code": "missing_fact",
	"message": $"The fact {field} is missing or is not {kind}. The tool server or a fact source must supply it.",
	"ref": field,
} if {
	some [field, kind] in _missing_facts
	not _is_unused_field(field)
}

# An incoming payment draws on no account.
_is_unused_field(field) if {
	_is_incoming
	startswith(field, "account")
}

_missing_facts contains ["account", "an object"] if not _is_fact("account")

_missing_facts contains ["account.currency", "a currency code"] if {
	not _is_text_field("account", "currency")
	_is_fact("account")
}

_missing_facts contains ["account.cleared", "an amount in the account's currency"] if {
	not _is_parsed("account.cleared")
	_is_fact("account")
	not _is_payment_error("account", "cleared")
	not data.settings.controls.cleared_funds.action == "off"
}

_missing_facts contains ["payee", "an object"] if not _is_fact("payee")

_missing_facts contains ["payee.exists", "true or false"] if {
	not _is_boolean_field("payee", "exists")
	_is_fact("payee")
}

_missing_facts contains ["payee.name", "a name"] if {
	not _is_text_field("payee", "name")
	_is_fact("payee")
	not input.facts.payee.exists == false
}

_missing_facts contains ["reference", "an object"] if {
	not _is_fact("reference")
	_reference_expected
}

_missing_facts contains ["reference.payee", "an account"] if {
	not _is_parsed("reference.payee")
	_is_fact("reference")
	not _is_payment_error("reference", "payee")
}

_missing_facts contains ["reference.total", "an amount in the payment's currency"] if {
	not _is_parsed("reference.total")
	_is_fact("reference")
	not _is_payment_error("reference", "total")
}

_reference_expected if call.tool.require_reference

# A null fact means that a lookup found nothing. An absent fact means that there was no lookup.
_reference_expected if type_name(input.facts.reference) != ""

_is_fact(fact) if is_object(input.facts[fact])

_is_boolean_field(fact, field) if is_boolean(input.facts[fact][field])

_is_text_field(fact, field) if trim_left(input.facts[fact][field], " \t\r\n") != ""

_is_parsed("account.cleared") if is_number(input.payment.cleared)

_is_parsed("reference.payee") if is_string(input.payment.reference_payee)

_is_parsed("reference.total") if is_number(input.payment.reference_total)

# The gate parses facts in the payment's currency. If the payment makes that fail, another rule reports it.
_is_payment_error(fact, field) if {
	input.facts[fact][field] != null
	input.payment.problem
}

_is_payment_error(fact, field) if {
	input.facts[fact][field] != null
	is_string(input.facts[fact].currency)
	not _is_converted_fact(fact)
	not _is_payment_currency(input.facts[fact].currency)
}

# With `convert`, the gate parses the account's funds in the account's own currency.
_is_converted_fact("account") if input.payment.funding
