"""One station's settings in the virtual FASTRAK, and what they do to a measurement."""

import numpy as np

from calibration.simulator.space import Matrix, angles_of, from_angles

# The settings that are plain lists of numbers, by command, and the form of each number in a reply.
FORMS = {"H": "7.3f", "N": "7.3f", "G": "7.2f", "I": "7.2f", "r": "8.3f", "V": "8.3f", "Q": "9.3f"}
LENGTHS = "NIV"  # kept in millimetres
FACTORY = {
    "H": (1, 0, 0),  # the hemisphere's zenith
    "N": (0, 0, 0),  # the tip offset
    "G": (0, 0, 0),  # the boresight's reference angles
    "I": (0,),  # the increment
    "r": (0, 0, 0),  # the transmitter's mounting frame
    "V": (2000, 2000, 2000, -2000, -2000, -2000),  # the envelope of positions
    "Q": (180, 90, 180, -180, -90, -180),  # and of angles
}
AXIS_MM = 2000  # how far out the alignment's reply puts its points


class Station:
    """As it leaves the factory."""

    def __init__(self) -> None:
        self.on, self.items = True, [2, 4, 1]
        self.values = {letter: np.array(values, float) for letter, values in FACTORY.items()}
        self.origin_mm, self.alignment, self.boresight = np.zeros(3), np.eye(3), np.eye(3)
        self.last_mm: Matrix | None = None  # the filter's memory
        self._sent_mm = np.full(3, np.inf)

    def reported(self, place: Matrix, axes: Matrix) -> tuple[Matrix, Matrix]:
        tip, mounting = place + axes @ self.values["N"], from_angles(*self.values["r"])
        turned = self.alignment.T @ mounting @ axes @ self.boresight
        return (mounting @ tip - self.origin_mm) @ self.alignment, turned

    def take_boresight(self, axes: Matrix) -> None:
        """So that these axes read as the reference angles."""
        present = self.reported(np.zeros(3), axes)[1]
        self.boresight = self.boresight @ present.T @ from_angles(*self.values["G"])

    def align(self, points_mm: Matrix) -> bool:
        """To an origin, a point on x and a point towards y, given in the present alignment."""
        x, y = points_mm[1:] - points_mm[0]
        axes = np.column_stack([x, np.cross(np.cross(x, y), x), np.cross(x, y)])
        if not (lengths := np.linalg.norm(axes, axis=0)).all():
            return False
        self.origin_mm = self.origin_mm + self.alignment @ points_mm[0]
        self.alignment = self.alignment @ (axes / lengths)
        return True

    def alignment_mm(self) -> Matrix:
        return np.ravel([self.origin_mm, *(self.origin_mm + AXIS_MM * self.alignment.T[:2])])

    def has_moved_enough(self, place: Matrix) -> bool:
        """By the increment, since its last record in a stream."""
        if np.abs(place - self._sent_mm).max() < self.values["I"][0]:
            return False
        self._sent_mm = place
        return True

    def envelope_error(self, place: Matrix, axes: Matrix) -> str:
        for letter, values, error in (("V", place.tolist(), "x"), ("Q", angles_of(axes), "y")):
            limits = self.values[letter].tolist()
            if not all(limits[n + 3] <= value <= limits[n] for n, value in enumerate(values)):
                return error
        return ""
