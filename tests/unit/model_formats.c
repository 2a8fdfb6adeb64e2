#include "tests/unit/model_formats.h"

#include "policy/format.h"
#include "tests/unit/support.h"

/* Names and texts in turn. They are built in, because a fuzzer runs far from the source. */
__asm__(".pushsection .rodata\n"
	"format_files:\n"
	".irp name, common, no-body, anthropic, bedrock-count, openai-responses, openai-chat, "
	"google, copilot-routing, github-mcp\n"
	".asciz \"\\name\"\n"
	".incbin \"images/agents/formats/\\name\\().json\"\n"
	".byte 0\n"
	".endr\n"
	".byte 0\n"
	".popsection");

extern const char format_files[];

json_t *model_formats_load(void)
{
	json_t *formats = json_object();

	for (const char *name = format_files, *text; *name; name = strchr(text, '\0') + 1) {
		text = strchr(name, '\0') + 1;

		json_t *format = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

		json_object_update_missing(format, json_object_get(formats, "common"));
		assert_null(format_validate(format));
		json_object_set_new(formats, name, format);
	}
	return formats;
}
