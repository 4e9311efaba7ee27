SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.allot_adoptions (
    table_schema character varying(64) NOT NULL,
    table_name character varying(64) NOT NULL,
    column_name character varying(64) NOT NULL,
    biz_tag character varying(64) NOT NULL,
    stage character varying(16) NOT NULL,
    fence bigint NOT NULL,
    native_id bigint NOT NULL,
    own_limit bigint NOT NULL
);
CREATE TABLE public.allot_imports (
    system_name character varying(16) NOT NULL,
    biz_tag character varying(64) NOT NULL,
    sources text NOT NULL,
    source_table character varying(300) NOT NULL,
    source_name character varying(255) NOT NULL,
    source_id bigint NOT NULL,
    fence bigint NOT NULL,
    imported_ms bigint NOT NULL
);
CREATE TABLE public.allot_leases (
    worker integer NOT NULL,
    token character varying(32) NOT NULL,
    holder character varying(128) NOT NULL,
    from_ms bigint NOT NULL,
    until_ms bigint NOT NULL
);
CREATE TABLE public.allot_schema_version (
    version_id bigint NOT NULL
);
CREATE TABLE public.allot_serials (
    tag_key character varying(64) NOT NULL,
    tag character varying(64) NOT NULL,
    pattern character varying(255) NOT NULL,
    digits integer NOT NULL,
    zone_name character varying(64) NOT NULL,
    reset_each character varying(8) NOT NULL,
    last_date integer NOT NULL,
    last_number bigint NOT NULL,
    since_ms bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.allot_server (
    id integer NOT NULL,
    server_identity character varying(191) NOT NULL,
    since_ms bigint NOT NULL
);
CREATE TABLE public.allot_snowflake (
    id integer NOT NULL,
    layout character varying(191) NOT NULL,
    since_ms bigint NOT NULL,
    fence_ms bigint NOT NULL,
    spare_fence_ms bigint NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.allot_tickets (
    id bigint NOT NULL,
    trip bigint,
    origin character varying(191),
    range_after bigint,
    range_last bigint,
    range_size bigint,
    range_ms bigint
);
CREATE SEQUENCE public.allot_tickets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.allot_tickets_id_seq OWNED BY public.allot_tickets.id;
CREATE TABLE public.id_generator (
    biz_tag character varying(64) NOT NULL,
    max_id bigint NOT NULL,
    step integer DEFAULT 1000 NOT NULL,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP NOT NULL,
    max_step bigint DEFAULT 0 NOT NULL,
    id_limit bigint DEFAULT 0 NOT NULL,
    max_rate bigint DEFAULT 0 NOT NULL,
    advanced_past bigint DEFAULT 0 NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    server_identity character varying(128) DEFAULT ''::character varying NOT NULL,
    ceiling_id bigint DEFAULT 0 NOT NULL,
    ceiling_ms bigint DEFAULT 0 NOT NULL,
    ceiling_rate bigint DEFAULT 0 NOT NULL,
    jumped_to bigint DEFAULT 0 NOT NULL,
    jumped_ms bigint DEFAULT 0 NOT NULL,
    usage_ms bigint DEFAULT 0 NOT NULL,
    usage_rate double precision DEFAULT 0 NOT NULL,
    usage_seconds double precision DEFAULT 0 NOT NULL,
    usage_reservations double precision DEFAULT 0 NOT NULL,
    usage_reserved double precision DEFAULT 0 NOT NULL,
    usage_issued double precision DEFAULT 0 NOT NULL,
    usage_starts double precision DEFAULT 0 NOT NULL,
    usage_closes double precision DEFAULT 0 NOT NULL
);
CREATE TABLE public.leaf_alloc (
    biz_tag character varying(128) NOT NULL,
    max_id bigint,
    step integer
);
CREATE TABLE public.orders (
    id bigint NOT NULL
);
CREATE SEQUENCE public.orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    MAXVALUE 7000000000000000000
    CACHE 1;
ALTER SEQUENCE public.orders_id_seq OWNED BY public.orders.id;
ALTER TABLE ONLY public.allot_tickets ALTER COLUMN id SET DEFAULT nextval('public.allot_tickets_id_seq'::regclass);
ALTER TABLE ONLY public.orders ALTER COLUMN id SET DEFAULT nextval('public.orders_id_seq'::regclass);
INSERT INTO public.allot_adoptions VALUES ('public', 'orders', 'id', 'adopted', 'begun', 7000000000000000000, 0, 0);
INSERT INTO public.allot_imports VALUES ('leaf', 'imported', '', 'leaf_alloc', 'imported', 6000000000000000000, 6000000000001000000, 1798909505447);
INSERT INTO public.allot_leases VALUES (0, 'DDHOYLY27LSXXMGLDY67SCLX3Y', 'vm:28840', 1, 1798910105521);
INSERT INTO public.allot_leases VALUES (1, '', 'vm:28978', 1, 1798909505923);
INSERT INTO public.allot_schema_version VALUES (0);
INSERT INTO public.allot_schema_version VALUES (1);
INSERT INTO public.allot_schema_version VALUES (2);
INSERT INTO public.allot_schema_version VALUES (3);
INSERT INTO public.allot_schema_version VALUES (4);
INSERT INTO public.allot_schema_version VALUES (5);
INSERT INTO public.allot_serials VALUES ('daily', 'daily', 'ORD-{date}-{n}', 6, 'Asia/Shanghai', 'day', 20270103, 1211, 0, 3);
INSERT INTO public.allot_serials VALUES ('yearly', 'yearly', 'INV-{yyyy}-{n}', 8, 'UTC', 'year', 20270102, 4, 0, 2);
INSERT INTO public.allot_server VALUES (1, '7726238510838577624:00000001/89169', 0);
INSERT INTO public.allot_snowflake VALUES (1, 'time=41,worker=5,sequence=7,clock=0,tick=1ms,epoch=2024-01-01T00:00:00Z', 0, 0, 0, 2);
INSERT INTO public.allot_tickets VALUES (1000000000000000000, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.allot_tickets VALUES (-1, NULL, '7726238510838577624:00000001/89169/89197', 1000000000000000000, 1000000000000001000, 1000, 1798909505828);
INSERT INTO public.allot_tickets VALUES (1000000000000000003, 2, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.id_generator VALUES ('plain', 3, 1000, '2027-01-02 17:05:05.61098+00', 0, 0, 0, 0, 2, '7726238510838577624:00000001/89169', 1001000, 1798909505609, 100, 0, 0, 1798909505612, 0.2777775462963928, 0.002999999950858978, 0.9999999652777783, 2.9999652777783012, 3, 0.9999999652777783, 1);
INSERT INTO public.id_generator VALUES ('high', 4000000000000000003, 500, '2027-01-02 17:05:05.636698+00', 5000, 0, 0, 0, 2, '7726238510838577624:00000001/89169', 4000000000001000500, 1798909505635, 100, 0, 0, 1798909505637, 0.1388888117284165, 0.0019999999736342033, 0.9999999768518522, 2.9999884259260625, 3, 0.9999999768518522, 1);
INSERT INTO public.id_generator VALUES ('narrow', 1000000003, 10, '2027-01-02 17:05:05.664693+00', 10, 2147483647, 1, 0, 2, '7726238510838577624:00000001/89169', 1000000600, 1798909505209, 1, 0, 0, 1798909505665, 0.00277777623456833, 0.0019999999736342033, 0.9999999768518522, 2.9999997685185207, 3, 0.9999999768518522, 1);
INSERT INTO public.id_generator VALUES ('advanced', 3000000000000000003, 1000, '2027-01-02 17:05:05.690839+00', 0, 0, 0, 3000000000000000000, 3, '7726238510838577624:00000001/89169', 3000000000001001000, 1798909505690, 100, 0, 0, 1798909505691, 0.2777777006172947, 0.0009999999964094286, 0.999999988425926, 2.999988425925949, 3, 0.999999988425926, 1);
INSERT INTO public.id_generator VALUES ('imported', 6000000000001000003, 2000, '2027-01-02 17:05:05.714306+00', 0, 0, 0, 0, 2, '7726238510838577624:00000001/89169', 6000000000002002000, 1798909505713, 100, 0, 0, 1798909505715, 0.555555246913666, 0.0019999999736342033, 0.9999999768518522, 2.99995370370425, 3, 0.9999999768518522, 1);
INSERT INTO public.id_generator VALUES ('adopted', 7000000000000000001, 1000, '2027-01-02 17:05:05.740683+00', 0, 0, 0, 0, 2, '7726238510838577624:00000001/89169', 7000000000001001000, 1798909505739, 100, 0, 0, 1798909505741, 0.277777623456833, 0.0019999999736342033, 0.9999999768518522, 0.999976851852125, 1, 0.9999999768518522, 1);
INSERT INTO public.id_generator VALUES ('strict', 2000000000000000003, 1000, '2027-01-02 17:05:05.765975+00', 0, 0, 0, 0, 1, '7726238510838577624:00000001/89169', 2000000000001000003, 1798909505767, 100, 0, 0, 1798909505767, 0.0008333333333333334, 0, 1, 3, 3, 0, 0);
INSERT INTO public.id_generator VALUES ('cached', 5000000000000001000, 1000, '2027-01-02 17:05:05.797955+00', 0, 0, 0, 0, 1, '7726238510838577624:00000001/89169', 5000000000001001000, 1798909505798, 100, 0, 0, 1798909505798, 0.2777777777777778, 0, 1, 1000, 0, 0, 0);
INSERT INTO public.id_generator VALUES ('allot:ticket', 1000000000000001000, 1000, '2027-01-02 17:05:05.827498+00', 0, 0, 0, 1000000000000000000, 3, '7726238510838577624:00000001/89169', 1000000000001001000, 1798909505828, 100, 0, 0, 1798909505828, 0.5555177494865517, 0.4899986105378673, 1.9999943287197854, 1999.9943287197855, 0, 0, 0);
INSERT INTO public.leaf_alloc VALUES ('imported', 6000000000000000001, 2000);
SELECT pg_catalog.setval('public.allot_tickets_id_seq', 1000000000000000003, true);
SELECT pg_catalog.setval('public.orders_id_seq', 1, false);
ALTER TABLE ONLY public.allot_adoptions
    ADD CONSTRAINT allot_adoptions_pkey PRIMARY KEY (table_schema, table_name);
ALTER TABLE ONLY public.allot_imports
    ADD CONSTRAINT allot_imports_pkey PRIMARY KEY (system_name, biz_tag);
ALTER TABLE ONLY public.allot_leases
    ADD CONSTRAINT allot_leases_pkey PRIMARY KEY (worker);
ALTER TABLE ONLY public.allot_schema_version
    ADD CONSTRAINT allot_schema_version_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY public.allot_serials
    ADD CONSTRAINT allot_serials_pkey PRIMARY KEY (tag_key);
ALTER TABLE ONLY public.allot_server
    ADD CONSTRAINT allot_server_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.allot_snowflake
    ADD CONSTRAINT allot_snowflake_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.allot_tickets
    ADD CONSTRAINT allot_tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.id_generator
    ADD CONSTRAINT id_generator_pkey PRIMARY KEY (biz_tag);
ALTER TABLE ONLY public.leaf_alloc
    ADD CONSTRAINT leaf_alloc_pkey PRIMARY KEY (biz_tag);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX id_generator_tag_key ON public.id_generator USING btree (lower((biz_tag)::text));
