package warden.controls

import data.warden.call

# METADATA
# description: The agent's class holds the tool's scope, or a bounded form of it that covers this payment.
class_permits if _is_permitted("agent_class")

# METADATA
# description: The same for the person that the agent acts for. A call needs both.
principal_permits if _is_permitted("principal")

deny contains {
	"code": "agent_scope_missing",
	"message": $"Agents of class {input.agent_class} do not hold the scope {call.tool.scope}, which this tool needs.",
} if {
	not class_permits
	call.tool
	count(_list_bounded_scopes("agent_class")) == 0
}

deny contains {
	"code": "principal_scope_missing",
	"message": $"{input.principal}, whom the agent acts for, does not hold the scope {call.tool.scope}.",
} if {
	not principal_permits
	call.tool
	count(_list_bounded_scopes("principal")) == 0
}

deny contains _create_limit_reason("agent_class", $"Agents of class {input.agent_class}", name) if {
	not class_permits
	some name in _list_bounded_scopes("agent_class")
}

deny contains _create_limit_reason("principal", $"Agents acting for {input.principal}", name) if {
	not principal_permits
	some name in _list_bounded_scopes("principal")
}

_create_limit_reason(holder, subject, name) := {
	"code": "scope_limit_exceeded",
	"message": $"{subject} hold the scope {name}, which covers {_describe_limit(name)}.",
	"ref": holder,
}

_describe_limit(name) := $"only payments below {limit.text}, and this one is {input.payment.text}" if {
	limit := data.settings.bounded_scopes[name].below[input.payment.currency]
} else := "no payment in this call's currency"

_is_permitted(holder) if {
	_has_scope(holder, call.tool.scope)
} else if {
	call.tool.payment
	some name in _list_bounded_scopes(holder)
	input.payment.minor < data.settings.bounded_scopes[name].below[input.payment.currency].minor
}

_list_bounded_scopes(holder) := [name |
	some name, bounded in data.settings.bounded_scopes
	bounded.grants == call.tool.scope
	_has_scope(holder, name)
]

_has_scope("agent_class", scope) if data.settings.agents[input.agent_class][scope] == true

_has_scope("principal", scope) if scope in input.entitlements

_has_scope("principal", scope) if {
	not _has_entitlements
	data.settings.principals[input.principal][scope] == true
}

# Any response from the authorization service replaces `principals`, even a malformed one.
_has_entitlements if type_name(input.entitlements) != ""
