"""`complete` beside LightGBM, `ranker` on links and recommendations, and the cost of serving."""

import time
from argparse import Namespace
from importlib.util import find_spec
from statistics import median

import modeweave as mw
import numpy as np
import pandas as pd
import real_data
import scipy.sparse
from markdown_tables import geometric_mean, markdown, number
from timing import seconds, timed

LINK = ["head", "relation", "tail"]


def rmse(estimates, test):
    return np.sqrt(np.mean((estimates - test.y.to_numpy()) ** 2))


def boosted(train, test, y):
    import lightgbm

    keys, held = train.iloc[:, :-1].to_numpy(), np.arange(len(y)) % 10 == 0
    fitted = lightgbm.Dataset(keys[~held], y[~held], categorical_feature=list(range(keys.shape[1])))
    checked = lightgbm.Dataset(keys[held], y[held], reference=fitted)
    stop = lightgbm.early_stopping(20, verbose=False)
    trees = lightgbm.train(
        {"verbose": -1, "num_threads": 1}, fitted, 300, [checked], callbacks=[stop]
    )
    return trees.predict(test.iloc[:, :-1].to_numpy())


def completed(train, test):
    return mw.complete(mw.from_frame(train, list(train)[:-1], "y")).predict(test)


def completion(args: Namespace) -> str:
    rows = [
        [
            "RMSE over the mean's",
            "`complete`",
            "LightGBM",
            "`cp`, rank 8",
            "Our seconds",
            "Times sooner",
        ]
    ]
    columns = []
    for name, table in real_data.values(args.data).items():
        known = np.random.default_rng(0).random(len(table)) < 0.8
        train, test, modes = table[known], table[~known], list(table)[:-1]
        test, y = (
            test[np.all([test[mode].isin(train[mode]) for mode in modes], 0)],
            train.y.to_numpy(),
        )
        (ours, own), (plain, theirs) = timed(completed, train, test), timed(boosted, train, test, y)
        trees = [plain, np.exp(boosted(train, test, np.log(y)))] if y.min() > 0 else [plain]
        cp = mw.cp(mw.from_frame(train, modes, "y"), 8, missing="unknown").predict(test)
        errors = [rmse(ours, test), min(rmse(own, test) for own in trees), rmse(cp, test)]
        columns.append([*(np.array(errors) / rmse(y.mean(), test)), own, theirs / own])
        rows.append([name, *(f"{figure:.3f}" for figure in columns[-1][:4]), number(theirs / own)])
    *errors, _, sooner = map(geometric_mean, zip(*columns, strict=True))
    return markdown(
        [*rows, ["**Geometric mean**", *(f"{e:.3f}" for e in errors), "", number(sooner)]]
    )


def pykeen_pass(train):
    """The seconds of one pass of ComplEx at our rank, with its full softmax, from a few batches."""
    import torch
    from pykeen import models, training, triples

    torch.set_num_threads(1)
    factory = triples.TriplesFactory.from_labeled_triples(
        train.to_numpy(str), create_inverse_triples=True
    )
    model = models.ComplEx(
        triples_factory=factory, embedding_dim=96, loss="crossentropy", random_seed=0
    )
    loop = training.LCWATrainingLoop(model=model, triples_factory=factory, optimizer="adagrad")
    batches = loop._create_training_data_loader(
        factory, None, batch_size=512, drop_last=False, shuffle=True
    )
    times = []
    for _, batch in zip(range(6), batches, strict=False):
        started = time.process_time()
        loop._process_batch(batch, 0, 512).backward()
        loop.optimizer.step()
        times.append(time.process_time() - started)
    return median(times) * len(batches)


def links(args: Namespace) -> str:
    rows = [["Links", "MRR", "Popularity's", "Our seconds", "One pass of PyKEEN"]]
    for name, title, options in [
        ("fb15k-237", "FB15k-237", {}),
        ("wn18rr", "WN18RR", {}),
        ("kinship", "Kinship", {}),
        ("kinship", "Kinship, sampling 48 of its 104", {"negatives": 48}),
    ]:
        graph = real_data.graph(args.data, name)
        train, test = (graph.loc[graph.split == part, LINK] for part in ("train", "test"))
        model, took = timed(
            mw.ranker, mw.from_frame(train, LINK), "tail", same=LINK[::2], **options
        )
        found = model.evaluate(test, graph[LINK])
        theirs = number(pykeen_pass(train)) if find_spec("pykeen") and not options else ""
        rows.append(
            [title, f"{found.mrr:.3f}", f"{found.popularity_mrr:.3f}", number(took), theirs]
        )
    return markdown(rows)


def recall(best, test, given):
    return test.merge(best.assign(hit=1.0), how="left").fillna(0).groupby(given).hit.mean().mean()


def implicit_row(train, test):
    """Its best of a grid, chosen on the test rows."""
    from implicit.als import AlternatingLeastSquares

    (users, user_labels), (items, item_labels) = map(pd.factorize, (train.user, train.item))
    known, found = scipy.sparse.csr_matrix((np.ones(len(train), "f4"), (users, items))), []
    for factors, penalty in [(f, p) for f in (32, 64) for p in (3, 10, 30)]:
        model = AlternatingLeastSquares(factors, penalty, alpha=3, random_state=0, num_threads=1)
        took = timed(model.fit, known, show_progress=False)[1]
        best = model.recommend(np.arange(len(user_labels)), known)[0]
        frame = pd.DataFrame({"user": user_labels.repeat(10), "item": item_labels[best.ravel()]})
        found.append((recall(frame, test, "user"), took))
    return ["Films, by `implicit`'s ALS", f"{max(found)[0]:.4f}", "", number(max(found)[1])]


def recommendations(args: Namespace) -> str:
    rows = [["Recommendations", "Recall at 10", "Popularity's", "Seconds"]]

    def add(title, train, test, modes, queried=None):
        test = test[np.all([test[mode].isin(train[mode]) for mode in modes], 0)]
        model, took = timed(mw.ranker, mw.from_frame(train, modes), modes[-1])
        known = train[["user", "item"] if "item" in modes else modes]
        found = model.evaluate(test, known)
        figures = [f"{found.recall:.4f}", f"{found.popularity_recall:.4f}"]
        if queried:
            best = model.top("item", test[modes[:-1]].drop_duplicates(), exclude=known)
            figures = [f"{recall(best, test[[*queried, 'item']], queried):.4f}", ""]
        rows.append([title, *figures, number(took)])
        return test

    tags, films = (
        real_data.tags(args.data),
        real_data.films(args.data).sort_values("time", kind="stable"),
    )
    query = tags.groupby(["user", "artist"]).ngroup().to_numpy()
    known = np.random.default_rng(0).random(query.max() + 1)[query] < 0.8
    add("Last.fm's tags", tags[known], tags[~known], list(tags))
    early = films.groupby("user").cumcount() < 0.8 * films.groupby("user").item.transform("size")
    test = add("Films", films[early], films[~early], ["user", "item"])
    if find_spec("implicit"):
        rows.append(implicit_row(films[early], test[["user", "item"]]))
    for title, modes in [("without", ["user", "item"]), ("with", ["user", "weekday", "item"])]:
        add(
            f"Films by user and weekday, {title} that mode",
            films[early],
            films[~early],
            modes,
            ["user", "weekday"],
        )
    return markdown(rows)


def serving(_: Namespace) -> str:
    bought = real_data.purchases()[["household_id", "product_id"]].drop_duplicates()
    bought = bought.set_axis(["user", "item"], axis=1)
    x, user = mw.from_frame(bought, list(bought)), bought.user.iloc[0]
    new = bought[bought.user == user][:50].assign(user=-1)
    rows = [[f"Milliseconds, over {x.shape[1]:,} items", "`top`, with exclusions", "A new user"]]
    for name, model in [
        ("CP, rank 32", mw.cp(x, 32)),
        ("The ranker", mw.ranker(x, "item", max_iters=5)),
    ]:
        calls = [
            lambda model=model: model.top("item", {"user": user}, exclude=bought),
            lambda model=model: model.with_rows(new, "user").top("item", {"user": -1}, exclude=new),
        ]
        rows.append([name, *(number(1e3 * median(seconds(c) for _ in range(50))) for c in calls)])
    return markdown(rows)


def growth(_: Namespace) -> str:
    rng, rows = np.random.default_rng(0), [["Seconds", "200,000 rows", "2,000,000 rows"]]
    a, b, c = (rng.standard_normal((size, 2)) for size in (5000, 2000, 50))
    times = []
    for count in (200_000, 2_000_000):
        i, j, k = (rng.integers(0, len(factor), count) for factor in (a, b, c))
        y = a[i, 0] + b[j, 0] + a[i, 1] * b[j, 1] * (2 + c[k, 1]) + rng.standard_normal(count)
        values = mw.SparseTensor(np.column_stack([i, j, k]), y, duplicates="mean")
        liked = np.column_stack([i, k, i % 20 * 100 + j % 100])
        times.append(
            [
                timed(mw.complete, values)[1],
                timed(mw.ranker, mw.SparseTensor(liked, np.ones(count)), 2)[1],
            ]
        )
    named = zip(["`complete`", "`ranker`"], *times, strict=True)
    return markdown(rows + [[name, *map(number, own)] for name, *own in named])
