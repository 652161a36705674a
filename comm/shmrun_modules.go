//go:build shmrun_modules

package comm

// This file is never built. Since go mod tidy reads files whatever their tags, it
// records in a user's module the modules that only shmrun needs. Without them,
// go run of shmrun would fail there for want of a checksum.

import _ "golang.org/x/text/encoding/unicode"
