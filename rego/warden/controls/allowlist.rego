# METADATA
# description: |
#   Controls on every call. Each file adds reasons to `deny`, to `review`, or to `flagged` where policy.yaml sets the
#   action. A deny rule negates a positive check, so that a missing value also denies.
package warden.controls

import data.warden.call

deny contains {
	"code": "unknown_tool",
	"message": $"The policy has no tool named {input.tool}. Call only the tools that it lists.",
} if {
	not call.tool
}
