package warden.controls

import data.warden.call

deny contains {
	"code": "malformed_input",
	"message": "The policy input for this call has a missing or mistyped field. Tell Warden's operator.",
} if {
	not well_formed
	call.tool
}

# METADATA
# description: |
#   Every field that the gate supplies is present and has the right type. Rego orders values of different types, so
#   `null < 1000` is true. The other controls can compare these fields only because this rule has checked them.
well_formed if {
	is_string(input.agent_class)
	is_string(input.principal)
	is_boolean(input.approved)
	is_number(input.usage.calls)
	is_boolean(input.usage.degraded)
	_has_valid_exposure(input.usage)
	_has_valid_payment(call.tool)
}

_has_valid_exposure(usage) if {
	object.get(usage, "exposure", "absent") == "absent"
} else if {
	is_boolean(usage.exposure.untrusted)
	is_boolean(usage.exposure.private)
	is_boolean(usage.exposure.instructions)
}

_has_valid_payment(tool) if {
	not tool.payment
} else if {
	is_number(input.payment.minor)
	is_string(input.payment.currency)
	is_string(input.payment.payee)
	is_string(input.payment.identifiers[0])
	is_array(input.payment.matches)

	usage := input.usage.payment
	is_number(usage.in_flight)
	is_number(usage.reference_paid)
	is_number(usage.unapproved)
	is_string(usage.duplicate_of)
	is_boolean(usage.payee_changed)
} else if {
	_is_invalid_payment
}

# The gate computes no usage for an invalid or non-positive payment. The rules in amount.rego deny it.
_is_invalid_payment if is_string(input.payment.problem)

_is_invalid_payment if {
	is_number(input.payment.minor)
	input.payment.minor <= 0
}
