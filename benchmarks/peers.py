"""The peers' side of each comparison. It runs in their environment, and prints what a job cost."""

import json
import os
import sys
import time

import numpy as np
from measuring import Cost, call


def dtaidistance(tracks: str, distances: str) -> Cost:
    from dtaidistance.dtw_ndim import distance_matrix_fast

    series = np.load(tracks)
    np.save(distances, distance_matrix_fast(series, parallel=False))
    return call(lambda: distance_matrix_fast(series, parallel=False))


def aeon(tracks: str, distances: str) -> Cost:
    from aeon.distances import dtw_pairwise_distance

    series = np.load(tracks).transpose(0, 2, 1)  # aeon is faster on this view than on a copy
    np.save(distances, np.sqrt(dtw_pairwise_distance(series)))
    return call(lambda: dtw_pairwise_distance(series))


def traffic(reports: str, latitude: str, longitude: str, workers: str) -> Cost:
    from pyproj import Proj
    from sklearn.cluster import DBSCAN
    from sklearn.preprocessing import StandardScaler
    from traffic.core import Traffic

    plane = Proj(proj="sterea", lat_0=float(latitude), lon_0=float(longitude))
    wall_s, cpu_s = time.perf_counter(), sum(os.times()[:4])
    repaired = Traffic.from_file(reports).filter().eval(max_workers=int(workers))
    repaired.clustering(
        DBSCAN(eps=3, min_samples=5),
        nb_samples=100,
        features=["x", "y", "altitude"],
        projection=plane,
        transform=StandardScaler(),
    ).fit_predict(max_workers=int(workers), return_traffic=False)
    return Cost(time.perf_counter() - wall_s, sum(os.times()[:4]) - cpu_s)


if __name__ == "__main__":
    job = {job.__name__: job for job in (dtaidistance, aeon, traffic)}[sys.argv[1]]
    print(json.dumps(job(*sys.argv[2:])[:2]))
