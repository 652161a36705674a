// Package cluster tests jobs under real launchers, on three hosts made of
// network namespaces. The tests need root on Linux and the programs that
// .ci/run installs, and fail without them:
//
//	go test -tags cluster ./internal/testing/cluster
//
// They run in namespaces of their own, so they change nothing on the machine
// and reach nothing beyond it. To have the solver read a Matrix Market file,
// put its absolute path in SHMCOMM_TEST_MATRIX.
package cluster
