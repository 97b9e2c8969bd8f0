# Build from the repository's root: docker build -f examples/kubernetes/Dockerfile -t berth-scheduler:dev .
FROM golang:1.26 AS build
COPY . /src
WORKDIR /src/examples/kubernetes
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -o /berth-scheduler ./cmd/berth-scheduler

FROM scratch
COPY --from=build /berth-scheduler /berth-scheduler
USER 65534:65534
ENTRYPOINT ["/berth-scheduler"]
