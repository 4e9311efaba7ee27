FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /allot ./cmd/allot

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /allot /usr/local/bin/allot
# With the container gone, a default database inside it would be gone too, and IDs
# would start again at 1. This path cannot be made, so a database must be named.
ENV XDG_DATA_HOME=/dev/null XDG_DATA_DIRS=/dev/null
# The second port is for the Redis protocol, which `--resp :6380` turns on.
EXPOSE 8080 6380
ENTRYPOINT ["allot"]
CMD ["serve", "--listen", ":8080", "--log", "json"]
