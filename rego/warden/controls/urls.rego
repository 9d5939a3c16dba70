package warden.controls

import data.warden.call

deny contains {
	"code": "url_not_allowed",
	"message": $"The argument {rule.arg} {_describe_url_problem(parsed)}. Use {schemes} with {domains}.",
	"ref": rule.arg,
} if {
	some parsed in input.urls
	rule := call.tool.urls[parsed.rule]
	not _is_allowed_url(parsed, rule)
	schemes := concat(" or ", rule.schemes)
	domains := concat(" or ", rule.domains)
}

deny contains {
	"code": "malformed_input",
	"message": "The policy input lacks this call's parsed URLs. Tell Warden's operator.",
} if {
	call.tool.urls[0]
	not _urls_parsed
}

_urls_parsed if {
	is_array(input.urls)
	every parsed in input.urls {
		call.tool.urls[parsed.rule]
	}
}

_is_allowed_url(parsed, rule) if {
	not parsed.problem
	parsed.scheme in rule.schemes
	some domain in rule.domains
	_matches_domain(parsed.host, domain)
}

_matches_domain(host, domain) if host == domain

_matches_domain(host, domain) if {
	startswith(domain, "*.")
	endswith(host, trim_prefix(domain, "*"))
}

_describe_url_problem(parsed) := object.get(
	parsed,
	"problem",
	$"is on {parsed.scheme}://{parsed.host}, which is not allowed",
)
