package spmd

import "github.com/shmcomm/shmcomm/internal/collective"

// These calls are made of package coll's, and errors and reports show them by these names.
var (
	anyHelper        = collective.DeclareHelper(1, "spmd.Any")
	allHelper        = collective.DeclareHelper(2, "spmd.All")
	sameHelper       = collective.DeclareHelper(3, "spmd.Same")
	agreeHelper      = collective.DeclareHelper(4, "spmd.Agree")
	printfHelper     = collective.DeclareHelper(5, "spmd.Printf")
	printfFromHelper = collective.DeclareHelper(6, "spmd.PrintfFrom")
	timesHelper      = collective.DeclareHelper(7, "spmd.Times")
	mapHelper        = collective.DeclareHelper(8, "spmd.Map")
	poolHelper       = collective.DeclareHelper(9, "spmd.Pool.Map")
)
