# METADATA
# description: The settings that apply to the current call. Custom rules can import this package too.
package warden.call

# METADATA
# description: |
#   The settings of the tool that is called, or of its matching variant. Undefined for a tool that the policy does not
#   list.
tool := data.settings.tools[input.variant] if {
	input.variant
} else := data.settings.tools[input.tool]

# METADATA
# description: The tool changes something. An unknown tier counts as a write.
writes if {
	tool
	not _is_read_or_draft
}

_is_read_or_draft if tool.tier == "read"

_is_read_or_draft if tool.tier == "draft"
