package warden.controls

import data.warden.call

deny contains {
	"code": "path_not_allowed",
	"message": $"The argument {rule.arg} {_describe_path_problem(parsed)}. Use an absolute path within {roots}.",
	"ref": rule.arg,
} if {
	some parsed in input.paths
	rule := call.tool.paths[parsed.rule]
	not _is_under_root(parsed, rule)
	roots := concat(" or ", rule.roots)
}

deny contains {
	"code": "malformed_input",
	"message": "The policy input lacks this call's parsed paths. Tell Warden's operator.",
} if {
	call.tool.paths[0]
	not _paths_parsed
}

_paths_parsed if {
	is_array(input.paths)
	every parsed in input.paths {
		call.tool.paths[parsed.rule]
	}
}

# The trailing slashes prevent /data/reports-old from matching the root /data/reports.
_is_under_root(parsed, rule) if {
	not parsed.problem
	startswith(parsed.path, "/")
	some root in rule.roots
	startswith(concat("", [parsed.path, "/"]), concat("", [trim_right(root, "/"), "/"]))
}

_describe_path_problem(parsed) := object.get(parsed, "problem", "is outside the allowed directories")
