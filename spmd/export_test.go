package spmd

var DismissLimit = &dismissLimit
