-- Written by version 0.1.0.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE files (run TEXT, name TEXT, content BLOB, PRIMARY KEY (run, name));
INSERT INTO "files" VALUES('finished-run','model.json',X'7B7D');
CREATE TABLE runs (id TEXT PRIMARY KEY, state TEXT, record TEXT);
INSERT INTO "runs" VALUES('finished-run','done','{"id":"finished-run","spec":{"version":1,"target":"class","sites":["north"],"strategy":"sealed","learners":{},"seed":0,"holdout":0.0,"max_rules":30,"max_conditions":4,"balance":false,"hub":null,"quorum":null,"study":{"version":1,"missing":[],"columns":{},"read":{"format":null,"encoding":null,"delimiter":null,"decimal":null,"date_order":null,"sheet":null,"header_row":null,"skip_rows":null},"files":{}},"sorts":{},"merge":{"conflicts":"votes","base_rules":30,"table_cap":2000,"groups":{},"cluster":null,"clusters":null,"evaluate":false,"metric":"macro-f1"},"report":true},"submitted":"2026-12-26T08:20:24+00:00","state":"done","detail":"","attempt":1,"absent":[],"progress":{"round":0,"rules":0,"rows_shared":0,"loss":null,"sites":{}}}');
INSERT INTO "runs" VALUES('running-run','running','{"id":"running-run","spec":{"version":1,"target":"class","sites":["north"],"strategy":"radi","learners":{},"seed":0,"holdout":0.0,"max_rules":30,"max_conditions":4,"balance":false,"hub":null,"quorum":null,"study":{"version":1,"missing":[],"columns":{},"read":{"format":null,"encoding":null,"delimiter":null,"decimal":null,"date_order":null,"sheet":null,"header_row":null,"skip_rows":null},"files":{}},"sorts":{},"merge":{"conflicts":"votes","base_rules":30,"table_cap":2000,"groups":{},"cluster":null,"clusters":null,"evaluate":false,"metric":"macro-f1"},"report":true},"submitted":"2026-12-26T08:20:24+00:00","state":"running","detail":"","attempt":2,"absent":[],"progress":{"round":0,"rules":0,"rows_shared":0,"loss":null,"sites":{}}}');
COMMIT;
PRAGMA user_version = 1;
