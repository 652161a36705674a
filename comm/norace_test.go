//go:build !race

package comm_test

const race = false
