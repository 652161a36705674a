//go:build cluster && linux && goexperiment.boringcrypto

package main

import _ "crypto/tls/fipsonly"
