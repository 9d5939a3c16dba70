package warden.payments

deny contains {
	"code": "payee_blocked",
	"message": $"The payee's identifier {identifier} is on a block list, as entry {entry}. Do not pay it.",
	"ref": entry,
} if {
	some identifier in input.payment.identifiers
	entry := data.blocked[identifier]
}

deny contains {
	"code": "malformed_input",
	"message": "The policy input has a payee identifier that is not a string. Tell Warden's operator.",
} if {
	some identifier in input.payment.identifiers
	not is_string(identifier)
}

deny contains {
	"code": "payee_listed",
	"message": $"The payee has the name of {match.name}, entry {match.id} on the list {match.list}. Do not pay it.",
	"ref": $"{match.list}:{match.id}",
} if {
	some match in input.payment.matches
	not match.exact == false
	not _has_clearance(match)
}

review contains {
	"code": "payee_near_match",
	"message": concat("", [
		$"The payee's name is close to {match.name}, entry {match.id} on the list {match.list}. ",
		_describe_attributes("The entry agrees on", object.get(match, "agreements", [])),
		_describe_attributes("The entry differs on", object.get(match, "conflicts", [])),
		"A person must check that they are different parties.",
	]),
	"ref": $"{match.list}:{match.id}",
} if {
	some match in input.payment.matches
	match.exact == false
	not _has_clearance(match)
}

_attribute_labels := {"kind": "kind", "birth_date": "birth date", "country": "country"}

_describe_attributes(prefix, names) := $"{prefix} {concat(", ", labels)}. " if {
	labels := [object.get(_attribute_labels, name, name) | some name in names]
	labels != []
} else := ""

# The first identifier is the account that is paid. Only a name match can be cleared, because identifiers are unique.
_has_clearance(match) if {
	some clearance in data.settings.clearances
	clearance.payee == input.payment.identifiers[0]
	clearance.list == match.list
	clearance.entry == match.id
}
