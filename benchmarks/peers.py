"""The peers' side of each comparison. It runs in their environment, and prints what a job cost."""

import json
import os
import sys
import time
from pathlib import Path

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


def runways(reports: str, chart: str, said: str) -> Cost:
    import pandas as pd
    from pyproj import Geod
    from traffic.core import Traffic
    from traffic.data.basic.runways import RunwaysAirport, Threshold

    facts, earth, strips = json.loads(Path(chart).read_text()), Geod(ellps="WGS84"), {}
    for end in facts["ends"]:
        here, far = (end["longitude"], end["latitude"]), (end["far_longitude"], end["far_latitude"])
        threshold = Threshold(here[1], here[0], earth.inv(*here, *far)[0] % 360, end["name"])
        strips.setdefault(frozenset((here, far)), []).append(threshold)
    # Given a name, or its own Airport, traffic would fetch the airport and its runways.
    latitude, longitude, altitude = facts["place"]
    airport = Threshold(latitude, longitude, 0, "", altitude)
    airport.icao, airport.runways = "", RunwaysAirport(runways=list(map(tuple, strips.values())))

    def with_velocity(flight):  # it needs what this source does not report, and is not timed
        data = flight.cumulative_distance().data
        minutes = data["timestamp"].diff().dt.total_seconds() / 60
        climb = (data["altitude"].diff() / minutes).bfill()
        known = {"groundspeed": data["compute_gs"], "track": data["compute_track"]}
        return type(flight)(data.assign(**known, vertical_rate=climb))

    def runway(flight) -> str | None:
        if flight.data["movement"].iloc[0] == "arrival":
            final = max(flight.landing(airport), key=lambda part: part.stop, default=None)
            return None if final is None else final.data["ILS"].iloc[0]
        try:
            climb = next(iter(flight.takeoff(airport, method="track_based")), None)
        except IndexError:  # the nearest strip was not one on its course
            return None
        return None if climb is None else climb.data["runway"].iloc[0]

    flights = [with_velocity(flight) for flight in Traffic(pd.read_parquet(reports))]
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    found = [(flight.flight_id, runway(flight)) for flight in flights]
    cost = Cost(time.perf_counter() - wall_s, time.process_time() - cpu_s)
    pd.DataFrame(found, columns=["flight_id", "runway"]).to_csv(said, index=False)
    return cost


if __name__ == "__main__":
    job = {job.__name__: job for job in (dtaidistance, aeon, traffic, runways)}[sys.argv[1]]
    print(json.dumps(job(*sys.argv[2:])[:2]))
