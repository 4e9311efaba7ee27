-- +goose Up
CREATE TABLE orders (id BIGINT PRIMARY KEY, customer TEXT NOT NULL);

-- +goose Down
DROP TABLE orders;
