// The checks' tools are a module of their own, so that the library's users do not inherit their dependencies.
module github.com/berth-scheduler/berth/tools

go 1.26.0

require golang.org/x/mod v0.43.0

require golang.org/x/tools v0.53.0 // indirect
