// Package cluster tests jobs under real launchers, on three hosts made of
// network namespaces, and gives the documented manifest to a Kubernetes API
// server. The tests need root on Linux and the programs that .ci/run installs,
// and fail without them. With dlv on the PATH, and those from conda-forge under
// /opt/conda:
//
//	SHMCOMM_TEST_CONDA=/opt/conda go test -tags cluster ./internal/testing/cluster
//
// They run in namespaces of their own, so they change nothing on the machine
// and reach nothing beyond it. To have the solver read a Matrix Market file,
// put its absolute path in SHMCOMM_TEST_MATRIX.
package cluster
