/* The built-in formats of the models' requests, as the gateway is given them. */
#pragma once

#include "base/json.h"

json_t *model_formats_load(void);
