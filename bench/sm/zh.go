package sm

import _ "embed"

//go:embed zh.json
var chinese string
