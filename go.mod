module github.com/berth-scheduler/berth

go 1.26.0

require (
	github.com/google/btree v1.1.3
	github.com/google/gofuzz v1.2.0
	github.com/stretchr/testify v1.12.1
	go.uber.org/atomic v1.12.0
	go.yaml.in/yaml/v3 v3.0.6
	golang.org/x/exp v0.0.0-20261121134650-e1094eeca1b5
	golang.org/x/term v0.48.0
	golang.org/x/text v0.44.0
)

require golang.org/x/sys v0.50.0 // indirect
