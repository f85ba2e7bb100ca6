openapi: 3.0.3
info:
  title: appliance
  version: "1"
  description: >-
    Submit, audit and browse the evidence of GPU server acceptance tests, and start runs.
    Each operation names in x-role the role that it needs. A token may have both read and submit. The role run includes them.
    Every error is an RFC 9457 problem document.
security:
  - token: []
  - session: []
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the server answers
      x-role: public
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [status]
                properties:
                  status: {type: string, enum: [ok]}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      x-role: read
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: This document
      x-role: read
      responses:
        "200":
          description: An OpenAPI 3 document.
          content:
            application/json:
              schema: {type: object, required: [openapi, paths]}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs:
    post:
      operationId: startRun
      summary: Queue a run or a replay on this host
      x-role: run
      description: >-
        403 unless the server has --allow-runs, 422 for a suite, bundle or node that it lacks, 503 while the queue is full.
        Of a cluster bundle it replays one node. It reaches no other host: `appliance replay --hosts` replays a whole cluster.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RunRequest"}
      responses:
        "202":
          description: It is queued, and that is on disk. Location is its status.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listRuns
      summary: The runs, the newest first
      x-role: read
      responses:
        "200":
          description: The last 1000 runs, without their comparisons.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RunList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}:
    parameters:
      - {name: id, in: path, required: true, description: The run's ID, schema: {type: string}}
    get:
      operationId: getRun
      summary: A run's status
      x-role: read
      responses:
        "200":
          description: The status, with a replay's comparison.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}/events:
    parameters:
      - {name: id, in: path, required: true, description: The run's ID, schema: {type: string}}
    get:
      operationId: watchRun
      summary: A run's progress, as server-sent events
      x-role: read
      parameters:
        - {name: Last-Event-ID, in: header, description: Leave out the progress up to this id, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: >-
            Each `progress` event has an id and holds a RunEvent. `status` holds the Run, at once and at
            each change. `end` holds the final Run, and closes the stream.
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/runs/{id}/cancel:
    parameters:
      - {name: id, in: path, required: true, description: The run's ID, schema: {type: string}}
    post:
      operationId: cancelRun
      summary: Cancel a queued or running run
      x-role: run
      responses:
        "202":
          description: A queued run is cancelled, and a running one is stopping and will seal. One that has ended gives 409.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/fingerprint:
    get:
      operationId: getFingerprint
      summary: The host's hardware inventory
      x-role: read
      responses:
        "200":
          description: During a run it is the last one taken before; with none, the answer is 503.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/HostFingerprint"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/suites:
    get:
      operationId: listSuites
      summary: The suites that a run may name
      x-role: read
      responses:
        "200":
          description: The default comes first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SuiteList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/key:
    get:
      operationId: getKey
      summary: The public key of this server's runs
      x-role: read
      responses:
        "200":
          description: As `appliance keys export --json` prints it. With no key, the answer is 404.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PublicKey"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles:
    post:
      operationId: addBundle
      summary: Verify, audit and store a bundle
      x-role: submit
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
          multipart/form-data:
            schema:
              type: object
              required: [bundle]
              properties:
                bundle: {type: string, format: binary}
      responses:
        "201":
          description: It is on disk, and listed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Bundle"}
        "200":
          description: The store had it already.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Bundle"}
        "422":
          description: It gives no verdict, and was not stored.
          content:
            application/problem+json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Problem"}
                  - type: object
                    required: [reason]
                    properties:
                      reason: {type: string, enum: [damaged, untrusted, breach, newer-format]}
                      audit: {$ref: "#/components/schemas/Audit"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listBundles
      summary: A page of bundles, the latest run first
      x-role: read
      parameters:
        - {name: serial, in: query, description: "The serial, UUID or GUID of any part", schema: {type: string}}
        - {$ref: "#/components/parameters/Verdict"}
        - {$ref: "#/components/parameters/Limits"}
        - {$ref: "#/components/parameters/Host"}
        - {$ref: "#/components/parameters/Signer"}
        - {$ref: "#/components/parameters/Since"}
        - {$ref: "#/components/parameters/Until"}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BundleList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}:
    get:
      operationId: getBundle
      summary: A bundle's summary
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
      responses:
        "200":
          description: The summary.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Bundle"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/audit:
    get:
      operationId: getAudit
      summary: A bundle's audit, made afresh
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
      responses:
        "200":
          description: The audit.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Audit"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/countersignatures:
    parameters:
      - {$ref: "#/components/parameters/BundleID"}
    post:
      operationId: addCountersignature
      summary: Store a trusted key's countersignature of a bundle
      x-role: submit
      requestBody:
        required: true
        description: The file that `appliance countersign` wrote.
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
          multipart/form-data:
            schema:
              type: object
              required: [countersignature]
              properties:
                countersignature: {type: string, format: binary}
      responses:
        "201":
          description: It is on disk. Location is its file.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Countersignature"}
        "200":
          description: The store had it already.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Countersignature"}
        "422":
          description: It was not stored.
          content:
            application/problem+json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Problem"}
                  - type: object
                    required: [reason]
                    properties:
                      reason: {type: string, enum: [damaged, untrusted, other-bundle, newer-format]}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listCountersignatures
      summary: A bundle's countersignatures, the earliest first
      x-role: read
      responses:
        "200":
          description: Each is evaluated by the keys that are trusted now.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [countersignatures]
                properties:
                  countersignatures: {type: array, items: {$ref: "#/components/schemas/Countersignature"}}
                  decision: {$ref: "#/components/schemas/Decision"}
                  unread_countersignatures: {type: array, items: {type: string}, description: Why files could not be read}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/countersignatures/{signature}:
    get:
      operationId: downloadCountersignature
      summary: A countersignature's file
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
        - {name: signature, in: path, required: true, description: The countersignature's id, schema: {type: string}}
      responses:
        "200":
          description: The bytes that were sent.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/report:
    get:
      operationId: getReport
      summary: A bundle's report, under the limits that decided its audit
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
        - {name: format, in: query, schema: {type: string, enum: [text, html, md, json, csv, junit], default: json}}
        - {name: lang, in: query, schema: {type: string, enum: [en, zh], default: en}}
        - {name: node, in: query, description: "Of a cluster bundle, the node whose own report is wanted", schema: {type: string}}
      responses:
        "200":
          description: The report.
          headers:
            Appliance-Limits: {required: true, schema: {$ref: "#/components/schemas/WhoseLimits"}}
          content:
            text/plain:
              schema: {type: string}
            text/html:
              schema: {type: string}
            text/markdown:
              schema: {type: string}
            text/csv:
              schema: {type: string}
            application/xml:
              schema: {type: string}
            application/json:
              schema:
                type: object
                required: [bundle, suite, headline, limits, verdict, claimed_verdict, measurements, findings, steps, run]
                oneOf: [{required: [host]}, {required: [kind, nodes, actions, rails]}]
                description: As `appliance report --json`. In `run`, each session's `appliance` has the `revisions` of its build.
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/files:
    get:
      operationId: listFiles
      summary: A bundle's signed files
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
      responses:
        "200":
          description: The files, in the order of the archive.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BundleFiles"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/files/{path}:
    get:
      operationId: getFile
      summary: One raw file, always as plain text
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
        - {name: path, in: path, required: true, description: "A name from the list of files, whose slashes need no escape", schema: {type: string}}
      responses:
        "200":
          description: The whole.
          headers:
            ETag: {required: true, description: The SHA-256 of the whole, schema: {type: string}}
          content:
            text/plain:
              schema: {type: string}
        "206":
          description: The range or ranges.
          headers:
            ETag: {required: true, description: The SHA-256 of the whole, schema: {type: string}}
          content:
            text/plain:
              schema: {type: string}
            multipart/byteranges:
              schema: {type: string}
        "304":
          description: If-None-Match names its ETag.
        default: {$ref: "#/components/responses/Problem"}
  /v1/bundles/{id}/download:
    get:
      operationId: downloadBundle
      summary: A bundle's original bytes
      x-role: read
      parameters:
        - {$ref: "#/components/parameters/BundleID"}
      responses:
        "200":
          description: The whole.
          headers:
            ETag: {required: true, description: The SHA-256 of the whole, schema: {type: string}}
          content:
            application/gzip:
              schema: {type: string, format: binary}
            application/zstd:
              schema: {type: string, format: binary}
        "206":
          description: The range or ranges.
          headers:
            ETag: {required: true, description: The SHA-256 of the whole, schema: {type: string}}
          content:
            application/gzip:
              schema: {type: string, format: binary}
            application/zstd:
              schema: {type: string, format: binary}
            multipart/byteranges:
              schema: {type: string, format: binary}
        "304":
          description: If-None-Match names its ETag.
        default: {$ref: "#/components/responses/Problem"}
  /v1/diff:
    get:
      operationId: getDiff
      summary: What changed from one bundle to another
      x-role: read
      parameters:
        - {name: a, in: query, required: true, schema: {$ref: "#/components/schemas/SHA256"}}
        - {name: b, in: query, required: true, schema: {$ref: "#/components/schemas/SHA256"}}
      responses:
        "200":
          description: The changes.
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Diff"}, {$ref: "#/components/schemas/ClusterDiff"}]
        default: {$ref: "#/components/responses/Problem"}
  /v1/serials/{serial}:
    get:
      operationId: getHistory
      summary: The bundles that hold one part, the latest run first
      x-role: read
      parameters:
        - {name: serial, in: path, required: true, description: "A serial, UUID or GUID", schema: {type: string}}
        - {$ref: "#/components/parameters/Verdict"}
        - {$ref: "#/components/parameters/Limits"}
        - {$ref: "#/components/parameters/Host"}
        - {$ref: "#/components/parameters/Signer"}
        - {$ref: "#/components/parameters/Since"}
        - {$ref: "#/components/parameters/Until"}
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        "200":
          description: The page, which is empty for a serial that no bundle holds.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/History"}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: A token that the server made on first start, or one from `appliance serve tokens add`.
    session:
      type: apiKey
      in: cookie
      name: appliance_session
      description: Set by the page's sign-in. Under TLS its name begins with __Host-.
  responses:
    Problem:
      description: The request was refused, or failed. A browser that follows a link is shown a page in its place.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  parameters:
    BundleID: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/SHA256"}}
    Verdict: {name: verdict, in: query, schema: {$ref: "#/components/schemas/Verdict"}}
    Limits: {name: limits, in: query, schema: {$ref: "#/components/schemas/WhoseLimits"}}
    Host: {name: host, in: query, description: A whole host name, schema: {type: string}}
    Signer: {name: signer, in: query, description: A trusted key's name or fingerprint, schema: {type: string}}
    Since: {name: since, in: query, description: The run started at or after this UTC date or RFC 3339 time, schema: {type: string}}
    Until: {name: until, in: query, description: "The run started before this time, or on or before this date", schema: {type: string}}
    Cursor: {name: cursor, in: query, description: The next of the page before, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
  schemas:
    SHA256: {type: string, pattern: "^[0-9a-f]{64}$"}
    Verdict: {type: string, enum: [PASS, FAIL, INCOMPLETE]}
    WhoseLimits: {type: string, enum: [challenge, suite, vendor], description: Whose limits the verdict rests on}
    BundleSigner:
      type: object
      additionalProperties: false
      required: [fingerprint, algorithm, trusted]
      properties:
        fingerprint: {type: string}
        algorithm: {type: string}
        trusted: {type: boolean}
        name: {type: string}
        role: {type: string}
    Decision: {type: string, enum: [accept, reject], description: The customer's decision. It changes no verdict.}
    Countersignature:
      type: object
      additionalProperties: false
      required: [id, bundle, role, time, fingerprint, counts, standing]
      properties:
        id: {$ref: "#/components/schemas/SHA256"}
        bundle: {$ref: "#/components/schemas/SHA256"}
        role: {type: string, enum: [customer, witness]}
        remark: {type: string}
        time: {type: string, format: date-time, description: By the signer's clock}
        decision: {$ref: "#/components/schemas/Decision"}
        exceptions: {type: array, items: {type: string}}
        fingerprint: {type: string}
        name: {type: string, description: The name of the trusted key}
        counts: {type: boolean, description: Never true of a rejection}
        standing: {type: string, enum: [counts, rejects, replaced, overruled, other-bundle, bundle-key, untrusted, other-role]}
        why: {type: string, description: Why it does not count}
    Bundle:
      type: object
      additionalProperties: false
      required: [id, headline, claimed_verdict, host, suite, signer, started, stored, size, sha256, compression]
      oneOf: [{required: [verdict, limits]}, {required: [reason]}]
      properties:
        id: {$ref: "#/components/schemas/SHA256"}
        kind: {type: string, enum: [cluster], description: Absent for one server's bundle}
        nodes: {type: integer, description: How many nodes a cluster has}
        verdict: {$ref: "#/components/schemas/Verdict"}
        limits: {$ref: "#/components/schemas/WhoseLimits"}
        reason: {type: string, enum: [pending, untrusted, breach], description: Why a stored bundle has no verdict now}
        headline: {type: string, description: "The verdict and whose limits it rests on, or the reason, in words"}
        why: {type: string, description: A line for each thing that keeps the bundle from passing}
        decision: {$ref: "#/components/schemas/Decision"}
        caveat: {type: string, description: "What the report adds to the verdict, such as that no GPU was tested"}
        covers: {type: string, description: "What was judged, measured and not judged, and not tested, in one line"}
        claimed_verdict: {type: string, description: What the bundle says of itself}
        host: {type: string}
        serial: {type: string}
        suite: {type: string}
        signer: {$ref: "#/components/schemas/BundleSigner"}
        started: {type: string, format: date-time, description: By the tested host's clock}
        continued: {type: string, format: date-time, description: "When the run was last resumed, repaired or added to"}
        stored: {type: string, format: date-time}
        replays: {type: string, description: The ID of the bundle that this run repeated}
        size: {type: integer}
        sha256: {$ref: "#/components/schemas/SHA256"}
        compression: {type: string, enum: [gzip, zstd]}
    BundleList:
      type: object
      additionalProperties: false
      required: [bundles, total, pending]
      properties:
        bundles: {type: array, items: {$ref: "#/components/schemas/Bundle"}}
        total: {type: integer, description: The matches on all pages}
        next: {type: string, description: "The cursor of the next page, if there is one"}
        pending: {type: integer, description: "Files that wait for their audit, and so have no verdict or are not yet listed"}
    History:
      type: object
      additionalProperties: false
      required: [serial, sightings, total, pending]
      properties:
        serial: {type: string}
        sightings:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kind, bundle]
            properties:
              kind: {type: string, enum: [server, board, GPU, NPU, adapter, DIMM, disk]}
              place: {type: string, description: "A PCI address, name or slot"}
              node: {type: string, description: "In a cluster bundle, the node that has the part"}
              status: {type: string, description: "The worst that was laid to this part, if anything was"}
              bundle: {$ref: "#/components/schemas/Bundle"}
        total: {type: integer, description: The matches on all pages}
        next: {type: string, description: "The cursor of the next page, if there is one"}
        pending: {type: integer, description: "Files that wait for their audit, and so are not yet listed"}
    BundleFiles:
      type: object
      additionalProperties: false
      required: [files]
      properties:
        files:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, size, sha256]
            properties:
              name: {type: string}
              size: {type: integer}
              sha256: {$ref: "#/components/schemas/SHA256"}
    Coverage:
      type: object
      description: What the verdict covers. Absent after a breach.
      additionalProperties: false
      required: [judged, not_judged, informational, not_tested, no_hardware, floors_changed]
      properties:
        judged: {$ref: "#/components/schemas/Topics"}
        not_judged: {$ref: "#/components/schemas/Topics"}
        informational: {$ref: "#/components/schemas/Topics"}
        not_tested: {$ref: "#/components/schemas/Topics"}
        no_hardware: {$ref: "#/components/schemas/Topics"}
        floors_changed: {$ref: "#/components/schemas/Topics"}
    Topics:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [kind]
        properties:
          kind: {type: string, enum: [benchmark, health, kernel-errors, order, gpu, npu-compute, rdma, bmc, across-nodes, node]}
          benchmark: {type: string, description: "A suite entry; between nodes, cluster.NAME"}
          metrics: {type: array, items: {type: string}}
          nodes: {type: integer, description: Of how many nodes of a cluster this is true}
    Audit:
      type: object
      description: One of the bundles of `appliance audit --json`.
      required: [checks, exit]
      properties:
        id: {$ref: "#/components/schemas/SHA256"}
        signer: {$ref: "#/components/schemas/BundleSigner"}
        host: {type: string}
        serial: {type: string}
        suite: {type: string}
        checks:
          type: array
          items:
            type: object
            required: [name, status, summary]
            properties:
              name: {type: string}
              status: {type: string, enum: [ok, incomplete, breach, unchecked]}
              summary: {type: string}
              remarks: {type: array, items: {type: object, required: [status, code, message]}}
        limits: {$ref: "#/components/schemas/WhoseLimits"}
        coverage: {$ref: "#/components/schemas/Coverage"}
        tpm:
          type: object
          description: How far TPM quotes tie the evidence to its machines. A quote alone could come from a software TPM.
          required: [servers, tied, quotes, required, summary]
          properties:
            servers: {type: integer}
            tied: {type: integer, description: The servers that have a quote at the start and the end of each session}
            quotes: {type: integer}
            required: {type: boolean, description: The challenge requires them}
            id: {type: string, description: The TPM of a single server}
            ek_certificate: {type: boolean, description: "Its EK certificate is kept, and not checked"}
            why: {type: string, description: Why a quote is lacking}
            summary: {type: string}
        reference: {type: string}
        departures: {type: array, items: {type: string}}
        older:
          type: object
          description: Present if an earlier release made some of the evidence.
          required: [rules]
          properties:
            rules: {type: integer, description: The revision of the rules that it was sealed under}
            benchmarks: {type: object, additionalProperties: {type: integer}, description: The revisions that are older than today's}
            lacking: {type: array, items: {type: string}, description: What this release would have recorded too}
            regraded: {type: boolean, description: Its own suite gives another verdict today than the sealed one}
            new_findings: {type: array, items: {type: object, required: [status, message]}}
        verdict: {$ref: "#/components/schemas/Verdict"}
        claimed_verdict: {type: string}
        findings: {type: array, items: {type: object, required: [status, message]}}
        countersignatures: {type: array, items: {$ref: "#/components/schemas/Countersignature"}}
        decision: {$ref: "#/components/schemas/Decision"}
        unread_countersignatures: {type: array, items: {type: string}}
        exit: {type: integer, enum: [0, 1, 3, 4]}
    Diff:
      type: object
      description: As `appliance diff --json`, with the verdicts of the audits.
      required: [a, b, hardware, software, figures]
      properties:
        a: {type: object, required: [name, id, host, started, verdict]}
        b: {type: object, required: [name, id, host, started, verdict]}
        hardware: {type: object}
        wear: {type: array, items: {type: object, required: [kind, fate, key, what, trend]}}
        hours_apart: {type: number, description: From A's last fingerprint to B's}
        software: {type: array, items: {type: object, required: [of, what, a, b]}}
        figures: {type: array, nullable: true, items: {type: object}}
    ClusterDiff:
      type: object
      description: As `appliance diff --json` of two cluster bundles, with the verdicts of the audits.
      required: [kind, a, b, nodes, figures, within]
      properties:
        kind: {type: string, enum: [cluster]}
        a: {type: object, required: [name, id, host, started, verdict]}
        b: {type: object, required: [name, id, host, started, verdict]}
        nodes: {type: array, items: {type: object, required: [name]}}
        figures: {type: array, items: {type: object}}
        within: {type: integer}
    RunRequest:
      type: object
      description: With no member, the default suite runs.
      additionalProperties: false
      properties:
        suite: {type: string, minLength: 1, description: A name from /v1/suites. A replay is held to it.}
        replay: {type: string, minLength: 1, description: The ID of a stored bundle}
        node: {type: string, minLength: 1, description: "The node to replay on this host. A cluster bundle needs it, and nothing else takes it."}
    Run:
      type: object
      additionalProperties: false
      required: [id, by, state, created]
      properties:
        id: {type: string}
        suite: {type: string}
        replay: {type: string, description: The ID of the bundle that is replayed}
        node: {type: string, description: "Of a cluster bundle, the node that is replayed"}
        by: {type: string, description: The name of the token that asked}
        state: {type: string, enum: [queued, running, finished, cancelled, interrupted, failed]}
        created: {type: string, format: date-time}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time, description: Left out if the server died under the run}
        stopping: {type: boolean, description: It was cancelled and is sealing}
        step: {$ref: "#/components/schemas/RunStep"}
        bundle: {type: string, description: The ID of the run's bundle in the store}
        verdict: {type: string, enum: [PASS, FAIL, INCOMPLETE], description: Of the bundle's audit or of a replay's comparison}
        caveat: {type: string, description: "What must be read with the verdict, such as that no GPU was tested"}
        covers: {type: string, description: "What was judged, measured and not judged, and not tested, in one line"}
        problem: {type: string, description: Why the run did not finish}
        recovery: {type: string, description: How to get evidence that has not reached the store}
        comparison:
          type: object
          description: The outcome that `appliance replay --json` prints.
          required: [reproduced, verdict]
          properties:
            reproduced: {type: boolean}
            verdict: {type: string, enum: [PASS, FAIL, INCOMPLETE]}
    RunStep:
      type: object
      additionalProperties: false
      required: [number, total, id, title, expect_seconds]
      properties:
        number: {type: integer, minimum: 1}
        total: {type: integer}
        id: {type: string}
        title: {type: string}
        expect_seconds: {type: number}
        doing: {type: string, description: A few words on how the step is going}
        status: {type: string, description: Set once the step has ended}
    RunEvent:
      type: object
      additionalProperties: false
      required: [number, time, message]
      properties:
        number: {type: integer, minimum: 1}
        time: {type: string, format: date-time}
        message: {type: string}
        step: {$ref: "#/components/schemas/RunStep"}
    RunList:
      type: object
      additionalProperties: false
      required: [allowed, runs]
      properties:
        allowed: {type: boolean, description: Whether the server has --allow-runs}
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
    HostFingerprint:
      type: object
      additionalProperties: false
      required: [taken, fingerprint]
      properties:
        taken: {type: string, format: date-time}
        fingerprint: {type: object, description: What `appliance fingerprint --json` prints}
    SuiteList:
      type: object
      additionalProperties: false
      required: [suites]
      properties:
        suites:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, description, entries, limits]
            properties:
              name: {type: string}
              description: {type: string}
              entries: {type: array, nullable: true, items: {type: string}}
              limits: {type: integer}
    PublicKey:
      type: object
      additionalProperties: false
      required: [fingerprint, algorithm, pem]
      properties:
        fingerprint: {type: string}
        algorithm: {type: string}
        pem: {type: string}
    Problem:
      type: object
      description: An RFC 9457 problem document. Some errors add members of their own.
      required: [type, title, status, detail]
      properties:
        type: {type: string, description: "about:blank, since the status says what kind of error it is"}
        title: {type: string, description: The status's name}
        status: {type: integer, minimum: 400, maximum: 599}
        detail: {type: string, minLength: 1, description: The cause and the fix}
