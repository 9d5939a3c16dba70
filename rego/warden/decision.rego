# METADATA
# description: |
#   Combines the shipped controls and the custom rules into one result. The gate allows a call only when it has a grant
#   and no reasons.
package warden

import data.warden.call
import data.warden.controls
import data.warden.payments

# METADATA
# description: The result of the rules for one call.
# entrypoint: true
decision := {"grant": _grant, "deny": _deny, "review": _review}

default _grant := false

_grant if {
	controls.well_formed
	controls.class_permits
	controls.principal_permits
}

_deny contains reason if some reason in controls.deny

_deny contains reason if {
	call.tool.payment
	some reason in payments.deny
}

# An action that is missing or misspelled denies.
_deny contains flag.reason if {
	some flag in _flagged
	not _has_action(flag.control, "review")
	not _has_action(flag.control, "off")
}

_deny contains _custom_rule_reason(name, reason) if {
	some name
	reason := data.custom[name].deny[_]
}

_review contains reason if some reason in controls.review

_review contains reason if {
	call.tool.payment
	some reason in payments.review
}

_review contains flag.reason if {
	some flag in _flagged
	_has_action(flag.control, "review")
}

_review contains _custom_rule_reason(name, reason) if {
	some name
	reason := data.custom[name].review[_]
}

# Findings of the controls whose action policy.yaml sets.
_flagged contains flag if some flag in controls.flagged

_flagged contains flag if {
	call.tool.payment
	some flag in payments.flagged
}

_has_action(control, action) if data.settings.controls[control].action == action

# Converts any value from a custom rule to a reason, so that a malformed value still denies or requires review.
_custom_rule_reason(name, reason) := object.union(_custom_rule_ref(reason), {
	"code": _custom_rule_code(name, reason),
	"message": _custom_rule_message(name, reason),
})

# The gate acts on the two codes named here, so only the shipped controls may produce them.
_custom_rule_code(name, reason) := reason.code if {
	is_string(reason.code)
	not reason.code in {"", "budget_exceeded", "call_cap_exceeded"}
} else := name

_custom_rule_message(name, reason) := reason if {
	is_string(reason)
} else := reason.message if {
	is_string(reason.message)
} else := $"The rule {name} stops this call."

_custom_rule_ref(reason) := {"ref": $"{ref}"} if {
	ref := reason.ref
} else := {}
