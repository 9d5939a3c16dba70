package warden.controls

import data.warden.call

deny contains {
	"code": "figure_mismatch",
	"message": concat(" ", [
		$"The argument {figure.arg} says {recomputed.claimed},",
		$"but {recomputed.source} gives {recomputed.actual} as of {recomputed.as_of}.",
		"Compute it again from current data.",
	]),
	"ref": figure.arg,
} if {
	some recomputed in input.figures
	some figure in call.tool.figures
	_is_recomputation(recomputed, figure)
	not _is_within_tolerance(recomputed, figure)
}

deny contains {
	"code": "figure_unverified",
	"message": $"The argument {figure.arg} could not be recomputed from {figure.source}, so it is not trusted.",
	"ref": figure.arg,
} if {
	some figure in call.tool.figures
	not _is_unclaimed(figure)
	not _is_recomputed(figure)
}

_is_unclaimed(figure) if {
	is_array(input.claimed)
	every arg in input.claimed {
		is_string(arg)
		arg != figure.arg
	}
}

_is_recomputed(figure) if {
	some recomputed in input.figures
	_is_recomputation(recomputed, figure)
}

_is_recomputation(recomputed, figure) if {
	recomputed.arg == figure.arg
	recomputed.source == figure.source
}

_is_within_tolerance(recomputed, figure) if {
	_absolute_difference(recomputed) <= _parse_decimal(figure.tolerance.absolute)
}

# Multiplies by 100 instead of dividing, because division rounds.
_is_within_tolerance(recomputed, figure) if {
	percent := _parse_decimal(figure.tolerance.percent)
	_absolute_difference(recomputed) * 100 <= abs(_parse_decimal(recomputed.actual)) * percent
}

_absolute_difference(recomputed) := abs(_parse_decimal(recomputed.claimed) - _parse_decimal(recomputed.actual))

# to_number would read null as 0.
_parse_decimal(text) := to_number(text) if {
	is_string(text)
	text != ""
	trim(text, "-.0123456789") == ""
}
