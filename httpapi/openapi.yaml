openapi: 3.0.3
info:
  title: Allot
  version: "1"
  description: |
    Unique IDs over HTTP. An ID is a JSON string, because JavaScript rounds
    integers above 2^53. No reply may be cached. An unknown or repeated query
    parameter is an error. `x-scope` is the scope that a token needs.
  license: { name: MIT }
security: [{ token: [] }, {}]

paths:
  /v1/ids/{tag}:
    parameters:
      - &tag { $ref: "#/components/parameters/tag" }
      - &count { $ref: "#/components/parameters/count" }
      - &mode { $ref: "#/components/parameters/mode" }
      - &format { $ref: "#/components/parameters/format" }
    get: &ids
      summary: Take IDs of a tag
      x-scope: draw
      responses: &idResponses
        "200": { $ref: "#/components/responses/IDs" }
        default: &problem { $ref: "#/components/responses/Problem" }
    post: *ids

  /v1/tickets:
    parameters: [*count, *format]
    get: &tickets
      summary: Take tickets, which rise across all processes
      x-scope: draw
      responses: *idResponses
    post: *tickets

  /v1/snowflakes:
    parameters: [*count, *format]
    get: &snowflakes
      summary: Take Snowflake IDs
      x-scope: draw
      responses: *idResponses
    post: *snowflakes

  /v1/snowflakes/{id}:
    parameters:
      - &id { name: id, in: path, required: true, schema: &idSchema { $ref: "#/components/schemas/ID" } }
    get:
      summary: Decode a Snowflake ID, in the server's layout
      x-scope: draw
      responses:
        "200":
          description: The parts
          content:
            application/json:
              schema:
                type: object
                required: [id, time, worker, datacenter, machine, sequence]
                properties:
                  id: *idSchema
                  time: &time { type: string, format: date-time }
                  worker: &integer { type: integer, format: int64 }
                  datacenter: *integer
                  machine: *integer
                  sequence: *integer
                  clock: *integer
        default: *problem

  /v1/uuids:
    parameters:
      - *count
      - { name: version, in: query, schema: { type: integer, enum: [7, 4], default: 7 } }
      - *format
    get: &uuids
      summary: Make UUIDs
      x-scope: draw
      responses: &textResponses
        "200": { $ref: "#/components/responses/Texts" }
        default: *problem
    post: *uuids

  /v1/serials/{tag}:
    parameters: [*tag, *count, *format]
    get: &serials
      summary: Take up to 100 serial numbers of a series that the database has
      x-scope: draw
      responses: *textResponses
    post: *serials

  /v1/opaque/{tag}:
    parameters:
      - *tag
      - *count
      - *mode
      - &alphabet { $ref: "#/components/parameters/alphabet" }
      - *format
    get: &opaque
      summary: Take IDs of a tag, each with its public form
      x-scope: draw
      responses:
        "200":
          description: "`public[i]` stands for `ids[i]`. In text, a line holds both, with a space between."
          content:
            application/json:
              schema:
                type: object
                required: [ids, public]
                properties:
                  ids: { type: array, items: *idSchema }
                  public: { type: array, items: &string { type: string } }
            text/plain: &text { schema: *string }
        default: *problem
    post: *opaque

  /v1/opaque/{tag}/encode/{id}:
    parameters: [*tag, *id, *alphabet, *format]
    get:
      summary: Give the public form of an ID
      x-scope: decode
      responses: &pairResponses
        "200": { $ref: "#/components/responses/Pair" }
        default: *problem

  /v1/opaque/{tag}/decode/{public}:
    parameters:
      - *tag
      - { name: public, in: path, required: true, schema: *string }
      - *alphabet
      - *format
    get:
      summary: Give the ID behind a public form, whether or not it was issued
      x-scope: decode
      responses: *pairResponses

  /v1/segments/{tag}:
    parameters:
      - *tag
      - name: want
        in: query
        description: How many IDs the caller would like. It is rounded up to whole steps and then capped. The default is one step. The segment may be shorter.
        schema: { type: integer, format: int64, minimum: 0 }
    post:
      summary: Take a segment from the server's memory, for the caller to issue
      x-scope: lease
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                above:
                  type: string
                  description: >-
                    The last ID of the caller's previous segment. With it, the caller's
                    segments rise even when it moves to another server.
      responses:
        "200":
          description: The IDs from `first` to `last`, both included
          content:
            application/json:
              schema:
                type: object
                required: [tag, first, last, step, max_step]
                properties:
                  tag: *string
                  first: *idSchema
                  last: *idSchema
                  step: { type: integer, format: int64, minimum: 1, description: The smallest segment to expect next }
                  max_step: { type: integer, format: int64, minimum: 1, description: The largest segment to expect next }
        default: *problem

  /v1/floors:
    post:
      summary: Ask which IDs of earlier segments must no longer be issued, after an advance or a repair
      x-scope: lease
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tags]
              additionalProperties: false
              properties:
                tags: { type: array, maxItems: 1000, items: { type: string } }
      responses:
        "200":
          description: >-
            For each tag, the highest ID that must not be issued, or "0". A tag is left out if it does
            not exist, if the token does not reach it, or if the server has not been able to read it yet.
          content:
            application/json:
              schema:
                type: object
                required: [floors]
                properties:
                  floors:
                    type: array
                    items:
                      type: object
                      required: [tag, past]
                      properties:
                        tag: *string
                        past: { type: string, pattern: "^[0-9]+$" }
        default: *problem

  /v1/tags:
    get:
      summary: List the tags that the token reaches
      description: >-
        Without `limit`, the reply holds every tag and is streamed. If the database fails
        part of the way, the server breaks the connection and leaves the JSON unfinished.
      x-scope: read
      parameters:
        - { name: prefix, in: query, description: "Only tags whose names start with this, in any case", schema: *string }
        - &after { name: after, in: query, description: The cursor that the previous page gave, schema: *string }
        - { name: limit, in: query, description: Asks for one page of at most this many tags, schema: { type: integer, minimum: 1, maximum: 1000 } }
      responses:
        "200":
          description: The tags, by name and ignoring case
          content:
            application/json:
              schema:
                type: object
                required: [tags]
                properties:
                  tags: { type: array, items: { $ref: "#/components/schemas/Tag" } }
                  next: { type: string, description: The parameter `after` of the next page. The last page has none. }
        default: *problem
    post:
      summary: Create a tag
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tag]
              additionalProperties: false
              properties:
                tag: { type: string, minLength: 1, maxLength: 64 }
                start: &number { $ref: "#/components/schemas/Number" }
                step: *number
                max_step: *number
                limit: *number
                max_rate: *number
                never_used:
                  type: boolean
                  description: >-
                    Says that the name is new. Without it, a tag that is created within a day after a
                    failover starts past any ID that a lost tag of that name can have issued.
      responses:
        "201": &tagResponse { $ref: "#/components/responses/Tag" }
        default: *problem

  /v1/tags/{tag}:
    parameters: [*tag]
    get:
      summary: Show a tag
      x-scope: read
      responses: &tagResponses { "200": *tagResponse, default: *problem }
    patch:
      summary: Change a tag's settings; 0 brings back the default of all but the step
      x-scope: admin
      parameters: &conditional
        - name: If-Match
          in: header
          description: The tag's `ETag`. If its settings have changed since, the request fails with status 412 and changes nothing.
          schema: *string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              additionalProperties: false
              properties: { step: *number, max_step: *number, limit: *number, max_rate: *number }
      responses: *tagResponses

  /v1/tags/{tag}/retire:
    parameters: [*tag]
    post:
      summary: End a tag and keep its counter; requests for its IDs then fail
      x-scope: admin
      parameters: *conditional
      responses: *tagResponses

  /v1/tags/{tag}/revive:
    parameters: [*tag]
    post:
      summary: Bring a retired tag back
      x-scope: admin
      parameters: *conditional
      responses: *tagResponses

  /v1/tags/{tag}/advance:
    parameters: [*tag]
    post:
      summary: Make a tag's IDs greater than a number
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [past], additionalProperties: false, properties: { past: *number } }
      responses: *tagResponses

  /api/segment/get/{tag}:
    parameters: [*tag]
    get: &leafSegment
      summary: Take one ID of a tag, as from Leaf
      x-scope: draw
      responses: &leafResponses
        "200":
          description: The ID in decimal, with no line end
          content: { text/plain: { schema: *idSchema } }
        default: *problem
    post: *leafSegment

  /api/snowflake/get/{key}:
    parameters: [{ name: key, in: path, required: true, description: Ignored, schema: *string }]
    get: &leafSnowflake
      summary: Take one Snowflake ID, as from Leaf
      x-scope: draw
      responses: *leafResponses
    post: *leafSnowflake

  /decodeSnowflakeId:
    parameters: [{ name: snowflakeId, in: query, required: true, schema: *string }]
    get: &leafDecode
      summary: Decode a Snowflake ID, as Leaf does
      x-scope: draw
      responses:
        "200":
          description: The parts, or `errorMsg` if the parameter is not an ID
          content:
            application/json:
              schema:
                oneOf:
                  - type: object
                    required: [timestamp, workerId, sequenceId]
                    properties:
                      timestamp: { type: string, example: "1567733700834(2019-09-06 09:35:00.834)" }
                      workerId: *string
                      sequenceId: *string
                  - { type: object, required: [errorMsg], properties: { errorMsg: *string } }
        default: *problem
    post: *leafDecode

  /v1/status:
    parameters:
      - { name: q, in: query, description: "Only tags whose names start with this, in any case", schema: *string }
      - { name: sort, in: query, schema: { type: string, enum: [attention, name, rate, runway, limit], default: attention } }
      - { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
      - *after
      - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 200, default: 25 } }
    get:
      summary: One page of the dashboard; fields that are not listed here may change with it
      x-scope: read
      responses:
        "200":
          description: The server's state
          content:
            application/json:
              schema:
                type: object
                required: [database, tag_count, matched, tags, events]
                properties:
                  database: { type: string, enum: [mysql, mariadb, postgres, sqlite] }
                  outage: { type: string, description: Why the database cannot be read }
                  tag_count: *integer
                  matched: { type: integer, format: int64, description: How many tags start with `q` }
                  matched_more: { type: boolean, description: Counting stopped at `matched` and more tags match }
                  next:
                    type: object
                    description: The query parameters of the next page. The last page has none.
                    required: [offset, after]
                    properties: { offset: *integer, after: *string }
                  tags: { type: array, items: { type: object, required: [tag], properties: { tag: *string } } }
                  events: { type: array, items: { type: object, required: [time, message], properties: { time: *time, message: *string } } }
        default: *problem

  /metrics:
    get:
      summary: Prometheus metrics
      x-scope: read
      responses: &plainResponses
        "200": { description: OK, content: { text/plain: *text } }
        default: *problem

  /healthz:
    get: { summary: Liveness, security: [], responses: *plainResponses }

  /readyz:
    get:
      summary: Readiness, which holds while the database answers or any IDs are in memory
      security: []
      responses: *plainResponses

components:
  securitySchemes:
    token: { type: http, scheme: bearer }

  parameters:
    tag: { name: tag, in: path, required: true, description: Matched exactly, schema: *string }
    count:
      name: count
      in: query
      description: How many, up to the server's `--max-count`
      schema: { type: integer, minimum: 1, default: 1 }
    mode:
      name: mode
      in: query
      description: "`segment` comes from memory. `ordered` and `redis` rise across all processes."
      schema: { type: string, enum: [segment, ordered, redis], default: segment }
    format:
      name: format
      in: query
      description: "`text` is one value a line. `Accept: text/plain` asks for it too."
      schema: { type: string, enum: [json, text] }
    alphabet:
      name: alphabet
      in: query
      description: The default is `decimal`, or `prefixed` for a tag that has only a prefix. A prefixed ID decodes without this.
      schema: { type: string, enum: [decimal, base32, prefixed] }

  schemas:
    ID: { type: string, pattern: "^[1-9][0-9]{0,18}$", example: "1001" }
    Number:
      description: A whole number. From JavaScript, send a large one as a string.
      oneOf: [*integer, &digits { type: string, pattern: "^[0-9]{1,19}$" }]
    Tag:
      type: object
      description: A max step or limit of 0 means none, and a max rate of 0 the default. `start` is the first ID, and `max_id` the highest that is reserved.
      required: [tag, max_id, step, max_step, limit, max_rate]
      properties:
        tag: *string
        start: *digits
        max_id: *digits
        step: *integer
        max_step: *integer
        limit: *digits
        max_rate: *integer
        last_jump: *time
        retired: { type: boolean }

  responses:
    IDs:
      description: New IDs, rising
      content:
        application/json:
          schema: { type: object, required: [ids], properties: { ids: { type: array, minItems: 1, items: *idSchema } } }
        text/plain: *text
    Texts:
      description: New values
      content:
        application/json:
          schema: { type: object, required: [ids], properties: { ids: { type: array, minItems: 1, items: *string } } }
        text/plain: *text
    Pair:
      description: Both forms, or in text the one that was asked for
      content:
        application/json:
          schema: { type: object, required: [id, public], properties: { id: *idSchema, public: *string } }
        text/plain: *text
    Tag:
      description: The tag
      headers:
        ETag: { description: "Identifies the tag's settings, but not its counter", schema: *string }
      content: { application/json: { schema: { $ref: "#/components/schemas/Tag" } } }
    Problem:
      description: An RFC 9457 problem. Routes under /api give 500 in place of any status but 401, 403, 405 and 503.
      headers:
        Retry-After: { description: "Seconds, with status 503", schema: { type: integer } }
      content:
        application/problem+json:
          schema:
            type: object
            required: [type, title, status, detail]
            properties:
              type:
                type: string
                enum:
                  - urn:allot:problem:invalid # 400
                  - urn:allot:problem:unauthenticated # 401
                  - urn:allot:problem:forbidden # 403
                  - urn:allot:problem:unknown-tag # 404
                  - urn:allot:problem:no-route # 404
                  - urn:allot:problem:method # 405
                  - urn:allot:problem:tag-exists # 409
                  - urn:allot:problem:exhausted # 409
                  - urn:allot:problem:changed # 412
                  - urn:allot:problem:too-large # 413
                  - urn:allot:problem:unsafe # 500
                  - urn:allot:problem:schema # 500
                  - urn:allot:problem:internal # 500
                  - urn:allot:problem:mode-off # 501
                  - urn:allot:problem:unavailable # 503
              title: *string
              status: { type: integer }
              detail: *string
