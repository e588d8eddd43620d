-- Written by version 0.1.0.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE charges (data TEXT, row INTEGER, entry INTEGER, PRIMARY KEY (data, row));
INSERT INTO "charges" VALUES('table',7,2);
INSERT INTO "charges" VALUES('table',9,2);
INSERT INTO "charges" VALUES('table',12,3);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, time TEXT, run TEXT, step INTEGER, recipient TEXT, kind TEXT,
    sha256 TEXT, bytes INTEGER, rules INTEGER, rows TEXT, exposed TEXT,
    UNIQUE (run, step, recipient, sha256));
INSERT INTO "entries" VALUES(1,'2026-12-26T08:20:24.533+00:00','first-run',0,'coordinator','Ready','a1',120,0,'[]','[]');
INSERT INTO "entries" VALUES(2,'2026-12-26T08:20:24.534+00:00','first-run',3,'süd','Verdict','b2',80,0,'[7, 9]','[]');
INSERT INTO "entries" VALUES(3,'2026-12-26T08:20:24.534+00:00','first-run',4,'süd','Proposal','c3',40,2,'[]','[9, 12]');
INSERT INTO "entries" VALUES(4,'2026-12-26T08:20:24.536+00:00','second-run',0,'coordinator','Refusal','d4',30,0,'[]','[]');
CREATE TABLE runs (
    run TEXT, sites TEXT, strategy TEXT, data TEXT, time TEXT,
    last_entry INTEGER,  -- where the ledger stood when the run began with these sites
    PRIMARY KEY (run, sites));
INSERT INTO "runs" VALUES('first-run','["north", "s\u00fcd"]','radi','table id3 5 True 5','2026-12-26T08:20:24.533+00:00',1);
CREATE TRIGGER no_update_runs BEFORE update ON runs BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_runs BEFORE delete ON runs BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_entries BEFORE update ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_entries BEFORE delete ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_charges BEFORE update ON charges BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_charges BEFORE delete ON charges BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
COMMIT;
PRAGMA user_version = 1;
